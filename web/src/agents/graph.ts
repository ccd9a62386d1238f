/** Lays out who handed off to whom: each agent one column right of the first that called it. */

export const NODE = { width: 168, height: 44 };
const [COLUMN, ROW, MARGIN] = [290, 72, 12];

export interface Point {
  x: number;
  y: number;
}

interface Link {
  source: string;
  target: string;
}

/** The top left corner of each agent. `names` are in order of appearance. */
export function arrange(names: string[], links: Link[]) {
  const depth = new Map<string, number>();
  for (const first of [...links.map((link) => link.source), ...names]) {
    const queue = depth.has(first) ? [] : [first];
    if (queue.length) depth.set(first, 0);
    for (const name of queue) {
      for (const { source, target } of links) {
        if (source !== name || depth.has(target)) continue;
        depth.set(target, (depth.get(name) ?? 0) + 1);
        queue.push(target);
      }
    }
  }
  const columns = new Map<number, string[]>();
  for (const [name, level] of depth) columns.set(level, [...(columns.get(level) ?? []), name]);
  const tallest = Math.max(...[...columns.values()].map((column) => column.length));
  const places = new Map<string, Point>();
  for (const [level, column] of columns) {
    column.forEach((name, place) => {
      const row = place + (tallest - column.length) / 2;
      places.set(name, { x: MARGIN + level * COLUMN, y: MARGIN + row * ROW });
    });
  }
  const width = (columns.size - 1) * COLUMN + NODE.width + 2 * MARGIN + 60;
  return { places, width, height: (tallest - 1) * ROW + NODE.height + 2 * MARGIN };
}

/** A curve between two agents, and its middle. The way back runs below the way there. */
export function curve(from: Point, to: Point): { path: string; middle: Point } {
  const forward = from.x === to.x ? from.y <= to.y : from.x < to.x;
  const y1 = from.y + NODE.height / 2 + (forward ? -8 : 8);
  const y2 = to.y + NODE.height / 2 + (forward && from.y + from.x !== to.y + to.x ? -8 : 8);
  const [x1, x2] = [
    from.x + (from.x <= to.x ? NODE.width : 0),
    to.x + (from.x < to.x ? 0 : NODE.width),
  ];
  const bend = from.x === to.x ? x1 + (forward ? 40 : 70) : (x1 + x2) / 2;
  return {
    path: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`,
    middle: { x: (x1 + x2 + 6 * bend) / 8, y: (y1 + y2) / 2 },
  };
}
