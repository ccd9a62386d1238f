import { useContext, type ReactNode } from "react";
import { recorded } from "../api/recorded";
import type { Api } from "../api/types";
import { useResource } from "../api/useResource";
import { Session } from "../shell/session";
import { Attached } from "../workbench/attached";
import { LinkProblem } from "./Unlock";
import { useLinkToken } from "./useLinkToken";
import { AllSteering, useSteering } from "./useSteering";
import "./steering.css";

/** What every view knows of steering: who waits, and whether an agent is attached. */
export function Steerable({ children }: { children: ReactNode }) {
  const role = useContext(Session)?.role;
  const mayRead = !recorded && (role === "read" || role === "operate");
  const steering = useSteering("", mayRead);
  // A viewer that comes back may have been started with another agent.
  const workbench = useResource<Api["Workbench"]>(mayRead ? "agent" : null, steering.offline).data;
  return (
    <LinkProblem value={useLinkToken()}>
      <Attached value={!!workbench?.agent}>
        <AllSteering value={steering}>{children}</AllSteering>
      </Attached>
    </LinkProblem>
  );
}
