/** Running a run again, with another prompt or from one of its steps. */
import { GitBranch, TriangleAlert } from "lucide-react";
import { useContext, useState } from "react";
import { request } from "../api/request";
import type { Api } from "../api/types";
import { useAction } from "../api/useAction";
import { useResource } from "../api/useResource";
import { href, query } from "../model/route";
import { Problem } from "../shell/controls";
import { Session } from "../shell/session";
import { Unlock, useMaySteer } from "../steering/Unlock";
import { Attached } from "./attached";
import "./workbench.css";

interface Props {
  run: string;
  step?: string;
}

export function BranchButton(props: Props) {
  const [open, setOpen] = useState(false);
  const mayOperate = useContext(Session)?.role === "operate";
  if (!useContext(Attached) || !mayOperate) return null;
  const title = props.step ? "Branch from here" : "Run again";
  return (
    <>
      <button
        className={props.step ? "button from-here" : "button quiet"}
        onClick={() => setOpen(true)}
      >
        <GitBranch /> <span>{title}</span>
      </button>
      {open && (
        <dialog
          className="panel branching"
          aria-label={title}
          ref={show}
          onClose={() => setOpen(false)}
          onKeyDown={(event) => event.stopPropagation()}
        >
          <h2>{title}</h2>
          <Plan {...props} />
        </dialog>
      )}
    </>
  );
}

const show = (dialog: HTMLDialogElement | null) => dialog?.showModal();

function Plan({ run, step }: Props) {
  const plan = useResource<Api["Branching"]>(`runs/${run}/branches${query({ step })}`);
  const [edited, setEdited] = useState<string>();
  const { act, busy, error } = useAction();
  const maySteer = useMaySteer();
  const possible = plan.data && !plan.data.refusal ? plan.data : undefined;
  const prompt = edited ?? possible?.prompt ?? "";
  async function start() {
    const body: Api["NewBranch"] = step ? { step } : { prompt };
    const { conversation } = await request<Api["Turn"]>(`runs/${run}/branches`, "POST", body);
    // It may stop to ask for a person, so the diff opens only when it is done.
    location.assign(href("/workbench", { conversation, then: "compare" }));
  }
  return (
    <>
      {plan.data?.refusal && <p className="prose">{plan.data.refusal}</p>}
      {possible && (
        <>
          <p className="muted">
            This run stays as it is. When the branch ends, the two are compared.
          </p>
          {!step && (
            <textarea
              aria-label="Prompt"
              autoFocus
              value={prompt}
              onChange={(event) => setEdited(event.target.value)}
            />
          )}
          {possible.reused.length > 0 && (
            <p className="reused prose">
              Reused, and not run again: <Tools calls={possible.reused} />
            </p>
          )}
          <p className="caution prose" role="note">
            <TriangleAlert /> <b>{step ? "Tools from this step on" : "All tools"} will run again</b>
            , with their real effects.
            {possible.again.length > 0 && (
              <>
                {" "}
                Last time those were <Tools calls={possible.again} />.
              </>
            )}
          </p>
          <Unlock />
        </>
      )}
      <Problem>{error || plan.error}</Problem>
      <div className="toolbar">
        {possible && maySteer && (
          <button
            className="button primary"
            disabled={busy || (!step && !prompt.trim())}
            onClick={() => act(start)}
          >
            Start the branch
          </button>
        )}
        <button
          className="button"
          onClick={({ currentTarget }) => currentTarget.closest("dialog")?.close()}
        >
          Close
        </button>
      </div>
    </>
  );
}

function Tools({ calls }: { calls: Api["BranchTool"][] }) {
  const times = new Map<string, number>();
  for (const { name } of calls) times.set(name, (times.get(name) ?? 0) + 1);
  return <code>{[...times].map(([name, n]) => (n > 1 ? `${name} ×${n}` : name)).join(", ")}</code>;
}
