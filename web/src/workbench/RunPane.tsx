import { useEffect, useMemo } from "react";
import { useRun } from "../api/useFeed";
import { Details } from "../details/Details";
import { Findings } from "../findings/Findings";
import { MapView } from "../map/MapView";
import { plural } from "../model/format";
import { compareHref, runHref } from "../model/route";
import { buildTree, withPlaceholders } from "../model/tree";
import { useKeptFocus } from "../run/useKeptFocus";
import { Now } from "../shell/marks";
import { useNow } from "../shell/useNow";
import { setParams, useRoute } from "../shell/useRoute";
import { BranchButton } from "./Branch";

/** The map of a turn's run. With `compareWith`, the diff opens once the run's end is stored. */
export function RunPane({ id, compareWith }: { id: string; compareWith: string | undefined }) {
  const { run, steps, deleted } = useRun(id);
  const tree = useMemo(() => buildTree(withPlaceholders(steps.values())), [steps]);
  const selected = tree.byId.get(useRoute().params.step ?? "");
  useKeptFocus(selected?.id);
  const live = !!run?.active_steps;
  const now = useNow(live, 100);

  const ended = !!run && run.status !== "active" && run.status !== "unfinished";
  useEffect(() => {
    if (!compareWith || !ended) return;
    // Or Back would lead straight here again.
    setParams({ then: "" });
    location.assign(compareHref(compareWith, id));
  }, [compareWith, ended, id]);

  if (!run) {
    return (
      <div className="panes">
        <div className="notice">
          <p>{deleted ? "This run was deleted." : "No step of this run has arrived."}</p>
        </div>
      </div>
    );
  }
  return (
    <Now value={now}>
      <section className="run" aria-label="Run">
        <div className="chat-head">
          <a href={runHref(id)}>Open the run</a>
          <span className="muted">{plural(run.steps, "step")}</span>
          <span className="push" />
          <BranchButton run={id} />
        </div>
        <Findings run={run} rows={steps} opening={() => {}} />
        <div className="panes">
          <div className="view">
            <MapView tree={tree} selected={selected} content={run.has_content} live={live} />
          </div>
          {selected && (
            <Details
              key={selected.id}
              run={id}
              content={run.has_content}
              branch={selected}
              row={steps.get(selected.id)}
              tree={tree}
            />
          )}
        </div>
      </section>
    </Now>
  );
}
