import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown, ArrowUp, ChevronsUpDown } from "lucide-react";
import { useCallback, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import type { Api } from "../api/types";
import { count, plural } from "../model/format";
import { IconButton } from "../shell/controls";
import { setParams, useRoute } from "../shell/useRoute";
import { MARKS } from "./figures";
import { linesOf, stopsOf } from "./lines";
import { Pair } from "./Pair";

/** The aligned steps. Only those in sight are drawn. */
export function Pairs({ compared }: { compared: Api["Comparison"] }) {
  const { rows, first } = compared;
  const { params } = useRoute();
  const all = params.steps === "all" || first === null;
  const current = rows[Number(params.row)] ? Number(params.row) : (first ?? -1);
  const [opened, setOpened] = useState<ReadonlySet<number>>(new Set());
  const lines = useMemo(
    () =>
      linesOf(rows, (from, end) => all || opened.has(from) || (from <= current && current < end)),
    [rows, all, opened, current],
  );
  const stops = useMemo(() => stopsOf(rows), [rows]);
  const [previous, next] = [stops.findLast((at) => at < current), stops.find((at) => at > current)];

  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 29,
    getItemKey: useCallback((at: number) => `${lines[at]?.index} ${lines[at]?.hidden}`, [lines]),
    overscan: 8,
  });
  function reveal() {
    const place = lines.findIndex(({ index }) => index === current);
    if (place >= 0) list.scrollToIndex(place, { align: "center" });
  }
  const moved = useEffectEvent(reveal);
  useEffect(() => moved(), [current, all]);
  // The only difference is its own next one, and may have been scrolled away from.
  const go = (row = current) => (row === current ? reveal() : setParams({ row: String(row) }));

  return (
    <>
      <div className="toolbar tally">
        {(["removed", "added", "changed"] as const).map(
          (change) =>
            compared[change] > 0 && (
              <span key={change} data-change={change}>
                <span className="sign" aria-hidden>
                  {MARKS[change].sign}
                </span>
                {count(compared[change])}{" "}
                {MARKS[change].label.replace(/^./, (c) => c.toLowerCase())}
              </span>
            ),
        )}
        {!compared.has_content && (
          <span className="muted">Content was off, so arguments and output were not compared.</span>
        )}
        {first !== null && (
          <span className="toolbar push">
            <span className="number muted" role="status">
              {stops.includes(current) &&
                `${count(stops.indexOf(current) + 1)} of ${count(stops.length)}`}
            </span>
            <IconButton
              look=""
              Icon={ArrowUp}
              label="Previous difference"
              onClick={() => go(previous ?? stops.at(-1))}
            />
            <IconButton
              look=""
              Icon={ArrowDown}
              label="Next difference"
              onClick={() => go(next ?? stops[0])}
            />
            <button
              className="button"
              aria-pressed={all}
              onClick={() => setParams({ steps: all ? "" : "all" })}
            >
              All steps
            </button>
          </span>
        )}
      </div>
      <div className="pairs" ref={scroller} role="region" aria-label="Aligned steps" tabIndex={0}>
        <ol style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ key, index: place, start }) => {
            const line = lines[place];
            const row = line && rows[line.index];
            if (!row) return null;
            return (
              <li
                key={key}
                ref={list.measureElement}
                className={line.hidden ? "gap" : "pair"}
                style={{ translate: `0 ${start}px` }}
                data-index={place}
                data-change={row.change}
                aria-current={line.index === current}
                aria-posinset={place + 1}
                aria-setsize={lines.length}
              >
                {line.hidden ? (
                  <button
                    onClick={() => {
                      setOpened(new Set(opened).add(line.index));
                      // The button is about to go, and the keyboard goes on from the list.
                      scroller.current?.focus();
                    }}
                  >
                    <ChevronsUpDown /> {plural(line.hidden, "step")} the same
                  </button>
                ) : (
                  <Pair
                    row={row}
                    a={compared.a.id}
                    b={compared.b.id}
                    first={line.index === first}
                  />
                )}
              </li>
            );
          })}
        </ol>
      </div>
    </>
  );
}
