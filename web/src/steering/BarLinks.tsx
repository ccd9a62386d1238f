import { Hand, MessageSquareText } from "lucide-react";
import { useContext } from "react";
import { recorded } from "../api/recorded";
import { count } from "../model/format";
import { Attached } from "../workbench/attached";
import { AllSteering } from "./useSteering";

export const useWaiting = () => useContext(AllSteering).waiting;

export function BarLinks() {
  const waiting = useWaiting();
  const attached = useContext(Attached);
  if (recorded) return null;
  return (
    <>
      {attached && (
        <a className="button quiet" href="#/workbench">
          <MessageSquareText /> <span>Workbench</span>
        </a>
      )}
      <a className="button quiet" href="#/approvals" aria-live="polite">
        <Hand /> <span>Approvals</span>
        {waiting > 0 && (
          <b className="tag warning">
            {count(waiting)}
            <span className="unseen"> waiting</span>
          </b>
        )}
      </a>
    </>
  );
}
