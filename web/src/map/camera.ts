/** How the map's viewport moves: as little as it can. */
import type { Box, Card } from "./layout";

export interface Viewport {
  x: number;
  y: number;
  zoom: number;
}

export interface Size {
  width: number;
  height: number;
}

export const MARGIN = 20;
// Room for the map's buttons, and for the step that comes next.
const BELOW = 72;

// A sub-agent with three parallel tools. A growing map keeps room for it, so as not to slide sideways.
const USUAL_WIDTH = 1072;

/** The top of the map, as wide as stays readable. */
export function opening(map: Size, screen: Size, growing: boolean): Viewport {
  const width = Math.max(map.width, growing ? USUAL_WIDTH : 0);
  const zoom = Math.min(1, Math.max(0.85, (screen.width - 2 * MARGIN) / width));
  return { x: MARGIN, y: MARGIN, zoom: screen.width < 600 ? 1 : zoom };
}

/** The nearest viewport that shows a box; its top left corner, if it cannot show all. */
export function reveal(box: Box, { x, y, zoom }: Viewport, screen: Size): Viewport {
  const shift = (offset: number, from: number, length: number, limit: number) =>
    Math.max(Math.min(offset, limit - (from + length) * zoom), MARGIN - from * zoom);
  return {
    x: shift(x, box.x, box.width, screen.width - MARGIN),
    y: shift(y, box.y, box.height, screen.height - BELOW),
    zoom,
  };
}

/** When a branch above folds or grows, keeps the topmost card in sight where it is on the screen. */
export function anchored(before: Card[], after: Card[], { x, y, zoom }: Viewport): Viewport {
  const moved = new Map(after.map((card) => [card.item.id, card]));
  const old = before.find((card) => card.y * zoom + y >= 0 && moved.has(card.item.id));
  const now = old && moved.get(old.item.id);
  return old && now ? { x, y: y - (now.y - old.y) * zoom, zoom } : { x, y, zoom };
}
