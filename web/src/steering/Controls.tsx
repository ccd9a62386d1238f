/** Pause, step, continue, cancel and feedback, for one steerable run. */
import { Pause, Play, Square, StepForward } from "lucide-react";
import { useState } from "react";
import { request } from "../api/request";
import type { Api } from "../api/types";
import { useAction } from "../api/useAction";
import { Problem } from "../shell/controls";
import { Delivery } from "./Receipt";
import { useMaySteer } from "./Unlock";
import { isOpen } from "./useSteering";
import { CONTROLLED, stateOf } from "./wording";

/** Without `cancels` where the view has a Cancel of its own. */
export function Controls({ run, cancels = true }: { run: Api["SteeredRun"]; cancels?: boolean }) {
  const maySteer = useMaySteer();
  const { act, busy, error } = useAction();
  const [message, setMessage] = useState("");
  const send = (body: Api["Command"]) => request(`runs/${run.id}/controls`, "POST", body);
  const press = (action: Api["Command"]["action"]) => act(() => send({ action }));
  const held = run.state === "paused" || run.state === "pausing";
  const last = run.controls.at(-1);
  if (!isOpen(run) && !last && !error) return null;
  return (
    <div className="controls" role="group" aria-label="Controls" data-state={run.state}>
      {isOpen(run) && (
        <div className="toolbar">
          {maySteer && run.state !== "cancelling" && (
            <>
              <button
                className="button toggle"
                disabled={busy}
                onClick={() => press(held ? "continue" : "pause")}
              >
                {held ? <Play /> : <Pause />} {held ? "Continue" : "Pause"}
              </button>
              <button
                className="button"
                disabled={busy || run.state !== "paused"}
                onClick={() => press("step")}
              >
                <StepForward /> Step once
              </button>
              {cancels && (
                <button
                  className="button"
                  disabled={busy}
                  onClick={() =>
                    confirm("Cancel this run? It cannot be continued.") && press("cancel")
                  }
                >
                  <Square /> Cancel
                </button>
              )}
              <form
                className="feedback"
                onSubmit={(event) => {
                  event.preventDefault();
                  act(() => send({ action: "feedback", message }).then(() => setMessage("")));
                }}
              >
                <input
                  aria-label="Feedback"
                  placeholder="Feedback for the model"
                  value={message}
                  onChange={(event) => setMessage(event.target.value)}
                />
                <button
                  className="button"
                  aria-label="Send the feedback"
                  disabled={busy || !message.trim()}
                >
                  Send
                </button>
              </form>
            </>
          )}
          <span role="status" className={run.state === "running" ? "unseen" : "held prose"}>
            {stateOf(run)}
          </span>
        </div>
      )}
      {last && (
        <p className="last-control muted">
          <span className="clip">
            <b>{CONTROLLED[last.action]}</b> by {last.who}
            {last.message && `: ${last.message}`}
          </span>
          {last.action === "feedback" && run.unread_feedback ? (
            <span className="tag">Waits for the model's next turn</span>
          ) : (
            <Delivery of={last} />
          )}
        </p>
      )}
      <Problem>{error}</Problem>
    </div>
  );
}
