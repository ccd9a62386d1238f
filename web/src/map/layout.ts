/**
 * Where the map's cards go: down is later, right is inside, and side by side is at the same time.
 *
 * A parent stays at the top of its branch, and a card's size never depends on how its step ends.
 * So a new step moves nothing that came before it, which a tidy, centred tree would.
 */
import { hierarchy, type HierarchyNode } from "d3-hierarchy";
import { stages } from "../model/concurrency";
import type { Item } from "./merge";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Card extends Box {
  item: Item;
  folded: boolean;
}

export interface Layout {
  /** Each before its children. */
  cards: Card[];
  /** Behind the steps that ran at the same time. */
  bands: (Box & { lanes: number })[];
  /** From parents to children, as SVG path data. */
  lines: string[];
  width: number;
  height: number;
}

export interface Style {
  /** On a phone, children go below their parent and never beside it. */
  narrow: boolean;
  /** With content off, a card has a line less to say. */
  content: boolean;
}

const GAP = 10;
const INDENT = 28;
const BESIDE = 24;
const TURN = 104;
// A band lies in the gaps and has its label below, so the first card stays put when a second joins.
const BAND = { edge: 5, label: 22, lanes: 4 };
// Lines meet a card at the middle of its title.
export const PORT = 16;

function size({ kind, members: [{ step }] }: Item, folded: boolean, { narrow, content }: Style) {
  const width = narrow ? 272 : 288;
  if (kind === "page") return { width, height: 2 * PORT };
  if (step.type === "turn")
    return { width: folded ? width : narrow ? 150 : TURN, height: 2 * PORT };
  const height = content ? 68 : 50;
  return { width: step.type === "initial_prompt" ? (narrow ? 316 : 600) : width, height };
}

/** A branch, measured. Its parts are placed relative to its own corner. */
interface Block extends Box {
  card: { width: number; height: number };
  beside: boolean;
  bands: Layout["bands"];
  /** The points that lines from this card lead to. */
  ports: { x: number; y: number }[];
}

export function layout(roots: Item[], folded: ReadonlySet<string>, style: Style): Layout {
  const top = hierarchy<Item | null>(null, (item) =>
    item === null ? roots : folded.has(item.id) ? [] : item.children,
  );
  const blocks = new Map<HierarchyNode<Item | null>, Block>();
  const blockOf = (node: HierarchyNode<Item | null>) => blocks.get(node) as Block;

  top.eachAfter((node) => {
    const item = node.data;
    const card = item ? size(item, folded.has(item.id), style) : { width: 0, height: 0 };
    // What a tool does inside stays within the tool's width, and so pushes no neighbour aside.
    if (node.parent?.data?.members[0].step.type === "tool_call" && node.parent.data.kind !== "page")
      card.width = Math.max(card.width - INDENT, TURN);
    const type = item?.kind === "page" ? undefined : item?.members[0].step.type;
    const beside = !style.narrow && type === "turn";
    const block: Block = { x: 0, y: 0, ...card, card, beside, bands: [], ports: [] };
    const left = !item ? 0 : beside ? card.width + BESIDE : INDENT;
    let y = !item || beside ? 0 : card.height + GAP;
    for (const lanes of stages(node.children ?? [], (child) => child.data as Item)) {
      const stage = place(
        lanes.map((lane) => lane.map(blockOf)),
        left,
        y,
      );
      if (lanes.length > 1) {
        stage.height += BAND.label;
        const { edge } = BAND;
        const box = { x: left - edge, y: y - edge, width: stage.width + 2 * edge };
        block.bands.push({ ...box, height: stage.height + edge, lanes: lanes.length });
      }
      block.ports.push({ x: left, y: y + PORT });
      block.width = Math.max(block.width, left + stage.width);
      block.height = Math.max(block.height, y + stage.height);
      y += stage.height + GAP;
    }
    blocks.set(node, block);
  });

  const { width, height } = blockOf(top);
  const found: Layout = { cards: [], bands: [], lines: [], width, height };
  top.eachBefore((node) => {
    const block = blockOf(node);
    if (node.parent) {
      block.x += blockOf(node.parent).x;
      block.y += blockOf(node.parent).y;
    }
    const { x, y } = block;
    for (const band of block.bands) found.bands.push({ ...band, x: x + band.x, y: y + band.y });
    if (!node.data) return;
    found.cards.push({ x, y, ...block.card, item: node.data, folded: folded.has(node.data.id) });
    if (block.ports.length) found.lines.push(lines(block));
  });
  return found;
}

/** Places one stage's blocks, and returns the room that they take. */
function place(lanes: Block[][], left: number, top: number): Box {
  let [right, bottom] = [left, top - GAP];
  for (let from = 0; from < lanes.length; from += BAND.lanes) {
    const rowTop = bottom + GAP;
    let x = left;
    for (const lane of lanes.slice(from, from + BAND.lanes)) {
      let [y, width] = [rowTop, 0];
      for (const block of lane) {
        [block.x, block.y] = [x, y];
        width = Math.max(width, block.width);
        bottom = Math.max(bottom, y + block.height);
        y += block.height + GAP;
      }
      right = Math.max(right, x + width);
      x += width + GAP;
    }
  }
  return { x: left, y: top, width: right - left, height: bottom - top };
}

function lines({ x, y, card, beside, ports }: Block): string {
  const rail = x + (beside ? card.width + BESIDE / 2 : PORT);
  let from = y + (beside ? PORT : card.height);
  return ports
    .map((port) => {
      const [toX, toY] = [x + port.x, y + port.y];
      if (toY === from) return `M${x + card.width} ${toY}H${toX}`;
      const path = `M${rail} ${from}V${toY - 6}q0 6 6 6H${toX}`;
      from = toY - 6;
      return path;
    })
    .join("");
}

/** An arrow from a cause to its effect. It bows out to the right, where no lines run. */
export function arrow(from: Box, to: Box): string {
  const [x1, y1] = [from.x + from.width, from.y + from.height / 2];
  const below = to.y - (from.y + from.height);
  if (to.x > x1 && below > 0) {
    const x2 = to.x + to.width / 2;
    return `M${x1} ${y1}Q${x2} ${y1} ${x2} ${to.y - 2}`;
  }
  if (from.x > to.x + to.width && below > 0) {
    const [x, y2] = [from.x + from.width / 2, to.y + to.height / 2];
    return `M${x} ${from.y + from.height}Q${x} ${y2} ${to.x + to.width + 2} ${y2}`;
  }
  const [x2, y2] = [to.x + to.width + 2, to.y + to.height / 2];
  const bow = Math.max(x1, x2) + 44;
  return `M${x1} ${y1}C${bow} ${y1} ${bow} ${y2} ${x2} ${y2}`;
}
