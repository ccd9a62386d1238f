import { useContext, type ReactNode } from "react";
import { doubtSession, request } from "../api/request";
import { Frame } from "../shell/Frame";
import { Session } from "../shell/session";
import { AllSteering } from "./useSteering";

const PAGES = { "#/approvals": "Approvals", "#/audit": "Audit log" };

/** What the approvals and the audit log share. */
export function Desk({ title, children }: { title: string; children: ReactNode }) {
  const session = useContext(Session);
  return (
    <Frame title={title} place={title} offline={useContext(AllSteering).offline}>
      <main className="runs desk">
        <h1 className="unseen">{title}</h1>
        <div className="tabs">
          <nav aria-label="Steering">
            {Object.entries(PAGES).map(([address, label]) => (
              <a key={address} href={address} aria-current={label === title ? "page" : undefined}>
                {label}
              </a>
            ))}
          </nav>
          {session?.may_steer && <span className="clip muted push">As {session.name}</span>}
          {session?.may_steer && !session.needs_token && (
            <button
              className="button quiet"
              onClick={() => void request("session", "DELETE").then(doubtSession)}
            >
              Lock
            </button>
          )}
        </div>
        {children}
      </main>
    </Frame>
  );
}
