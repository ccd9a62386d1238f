/** Which siblings ran at the same time. */

export interface Interval {
  start: number;
  end: number;
}

/**
 * Splits siblings, given in start order, into stages that follow one another. A stage is a list of
 * lanes, and has more than one only if its members overlap.
 */
export function stages<T>(siblings: readonly T[], interval: (each: T) => Interval): T[][][] {
  const found: T[][][] = [];
  let lanes: T[][] = [];
  let ends: number[] = [];
  let [earliest, latest] = [Infinity, -Infinity];
  for (const each of siblings) {
    const { start, end } = interval(each);
    if (start >= latest) {
      [lanes, ends, earliest] = [[], [], Infinity];
      found.push(lanes);
    }
    // `earliest` spares the search when thousands run at once.
    const free = start < earliest ? -1 : ends.findIndex((laneEnd) => laneEnd <= start);
    const lane = free < 0 ? lanes.length : free;
    (lanes[lane] ??= []).push(each);
    ends[lane] = end;
    [earliest, latest] = [Math.min(earliest, end), Math.max(latest, end)];
  }
  return found;
}
