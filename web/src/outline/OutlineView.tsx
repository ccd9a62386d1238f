import { defaultRangeExtractor, useVirtualizer } from "@tanstack/react-virtual";
import {
  memo,
  useCallback,
  useEffect,
  useEffectEvent,
  useMemo,
  useRef,
  useState,
  type KeyboardEvent,
} from "react";
import { plural } from "../model/format";
import { ancestors, type Branch, type Tree } from "../model/tree";
import { select } from "../run/select";
import { useRoute } from "../shell/useRoute";
import { Axis, Scale, Zoom } from "./Bar";
import { OutlineRow, ROW_HEIGHT } from "./OutlineRow";
import { isFiltering, rows, type Row } from "./rows";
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
  const place = useMemo(() => shown.findIndex((row) => row.branch === selected), [shown, selected]);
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

  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: shown.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
    // A screen reader needs the selected row even when it is scrolled away.
    rangeExtractor: (range) =>
      [...new Set([...defaultRangeExtractor(range), place])]
        .filter((i) => i >= 0)
        .sort((a, b) => a - b),
  });
  const scrollToSelected = useEffectEvent(() => {
    if (place >= 0) list.scrollToIndex(place);
  });
  useEffect(() => scrollToSelected(), [selected?.id]);

  const toggle = useCallback(
    (id: string) =>
      setFolded((old) => {
        const next = new Set(old);
        if (!next.delete(id)) next.add(id);
        return next;
      }),
    [],
  );

  function onKeyDown(event: KeyboardEvent) {
    const row = shown[place];
    const go = (to: Row | undefined) => to && select(to.branch.id);
    const by = (distance: number) =>
      go(shown[Math.min(Math.max(place + distance, 0), shown.length - 1)]);
    const isFolded = row && folded.has(row.branch.id);
    const action = {
      ArrowDown: () => by(1),
      ArrowUp: () => by(-1),
      PageDown: () => by(20),
      PageUp: () => by(-20),
      Home: () => by(-Infinity),
      End: () => by(Infinity),
      ArrowRight: () => (isFolded ? toggle(row.branch.id) : by(1)),
      ArrowLeft: () => {
        if (row?.hasChildren && !isFolded) toggle(row.branch.id);
        else if (row) go(shown.findLast((each, i) => i < place && each.depth < row.depth));
      },
    }[event.key];
    if (!action || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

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
          <div
            className="rows"
            ref={scroller}
            role="tree"
            aria-label="Steps"
            tabIndex={0}
            aria-activedescendant={place < 0 ? undefined : `row-${selected?.id ?? ""}`}
            onKeyDown={onKeyDown}
          >
            <div style={{ height: list.getTotalSize() }}>
              {list.getVirtualItems().map(({ index, start: top }) => {
                const row = shown[index];
                return (
                  row && (
                    <OutlineRow
                      key={row.branch.id}
                      row={row}
                      top={top}
                      timeline={timeline}
                      selected={index === place}
                      folded={folded.has(row.branch.id)}
                      toggle={toggle}
                    />
                  )
                );
              })}
            </div>
          </div>
        ) : (
          <p className="notice muted">No step matches these filters.</p>
        )}
      </Scale>
    </div>
  );
});
