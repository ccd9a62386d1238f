/** Which rows of a comparison are drawn, and which part of two values is marked. */
import type { Api } from "../api/types";

type Shape = Pick<Api["ComparedRow"], "depth" | "change">;

/** The row at `index`, or a gap that stands for `hidden` rows from there on. */
export interface Line {
  index: number;
  hidden: number;
}

/** Those that differ, with the rows that they are in. `opened` has the gaps to fill. */
export function linesOf(rows: Shape[], opened: (index: number, end: number) => boolean): Line[] {
  const needed = rows.map(({ change }) => change !== "same");
  // From the end, a needed row's parent is the next that is less deep.
  let depth = 0;
  for (const [index, row] of [...rows.entries()].reverse()) {
    if (row.depth < depth) needed[index] = true;
    if (needed[index]) depth = row.depth;
  }
  const lines: Line[] = [];
  for (let index = 0; index < rows.length;) {
    let end = index + 1;
    while (!needed[index] && end < rows.length && !needed[end]) end++;
    if (end - index > 1 && !opened(index, end)) lines.push({ index, hidden: end - index });
    else for (; index < end; index++) lines.push({ index, hidden: 0 });
    index = end;
  }
  return lines;
}

/** The rows to stop at. What is inside an added or removed step goes with it. */
export function stopsOf(rows: Shape[]): number[] {
  let within = Infinity;
  return rows.flatMap(({ depth, change }, index) => {
    if (depth > within) return [];
    within = change === "added" || change === "removed" ? depth : Infinity;
    return change === "same" ? [] : [index];
  });
}

/** `text` in three parts. The middle one has the words from where `other` parts to where it joins. */
export function parted(text: string, other: string): [string, string, string] {
  const [ours = [], theirs = []] = [text, other].map((each) => each.match(/\w+|./gsu) ?? []);
  const shorter = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shorter && ours[head] === theirs[head]) head++;
  while (head + tail < shorter && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const part = (from: number, to?: number) => ours.slice(from, to).join("");
  return [part(0, head), part(head, ours.length - tail), part(ours.length - tail)];
}
