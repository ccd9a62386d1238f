import { memo, useCallback, useMemo, useState } from "react";
import { plural } from "../model/format";
import { ancestors, type Branch, type Tree } from "../model/tree";
import { useRoute } from "../shell/useRoute";
import { Axis, Scale, Zoom } from "./Bar";
import { RowList } from "./RowList";
import { isFiltering, rows } from "./rows";
import { StepFilters } from "./StepFilters";
import "./outline.css";

interface Props {
  tree: Tree;
  selected: Branch | undefined;
  /** Gives the room to the bars instead of the words. */
  timeline: boolean;
  start: number;
  end: number;
}

export const OutlineView = memo(function OutlineView({
  tree,
  selected,
  timeline,
  start,
  end,
}: Props) {
  const { type, agent, status, text, detail, zoom } = useRoute().params;
  const filter = useMemo(
    () => ({ type, agent, status, text, detail }),
    [type, agent, status, text, detail],
  );
  const [folded, setFolded] = useState<ReadonlySet<string>>(new Set());
  const shown = useMemo(() => rows(tree, filter, folded), [tree, filter, folded]);
  const hottest = useMemo(
    () => tree.all.reduce((most, { step }) => Math.max(most, step.self_time ?? 0), 0),
    [tree],
  );
  const zoomed = timeline ? tree.byId.get(zoom ?? "")?.step : undefined;
  const scale = useMemo(
    () => ({ origin: start, start: zoomed?.start ?? start, end: zoomed?.end ?? end, hottest }),
    [start, end, zoomed, hottest],
  );

  // Neither a match nor a newly selected step may hide in a folded branch.
  const [seen, setSeen] = useState({ filter, id: selected?.id });
  if (seen.filter !== filter || seen.id !== selected?.id) {
    setSeen({ filter, id: selected?.id });
    const path = new Set(ancestors(selected).map(({ id }) => id));
    if (folded.size)
      setFolded(new Set([...folded].filter((id) => seen.filter === filter && !path.has(id))));
  }

  const toggle = useCallback(
    (id: string) =>
      setFolded((old) => {
        const next = new Set(old);
        if (!next.delete(id)) next.add(id);
        return next;
      }),
    [],
  );

  const matches = useMemo(() => shown.filter((row) => row.matches).length, [shown]);
  return (
    <div className={timeline ? "outline timeline" : "outline"}>
      <StepFilters
        tree={tree}
        found={isFiltering(filter) ? `${plural(matches, "step")} found` : ""}
      >
        {timeline && <Zoom selected={selected?.id} zoomed={zoomed?.id} />}
      </StepFilters>
      <Scale value={scale}>
        <div className="row heads" aria-hidden>
          <span>Step</span>
          {!timeline && <span className="words" />}
          {!timeline && <span className="number tokens">Tokens</span>}
          <span className="number">Time</span>
          <Axis labelled={timeline} />
        </div>
        {shown.length ? (
          <RowList {...{ shown, selected, folded, toggle, timeline }} />
        ) : (
          <p className="notice muted">No step matches these filters.</p>
        )}
      </Scale>
    </div>
  );
});
