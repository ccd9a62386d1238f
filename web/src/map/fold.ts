/** Keeps a large map small enough to read by folding the branches that have finished. */
import { walk } from "../model/tree";
import type { Item } from "./merge";

export const MOST_NODES = 100;

/**
 * The ids of the folded items. The lowest branches fold first, a whole level at a time, so a
 * growing run seldom changes what is folded. `wanted` are the steps that must stay in sight, with
 * those above them. `chosen` says what the user folded or opened, and beats everything.
 */
export function fold(
  roots: Item[],
  wanted: ReadonlySet<string>,
  chosen: ReadonlyMap<string, boolean>,
): Set<string> {
  const all = walk(roots, (item) => item.children);
  const height = new Map<Item, number>();
  const finished: Item[] = [];
  for (const item of all.toReversed()) {
    const below = item.children.reduce((most, each) => Math.max(most, height.get(each) ?? 0), -1);
    height.set(item, below + 1);
    const needed = item.members.some((member) => member.unfinished || wanted.has(member.id));
    if (below >= 0 && !needed && !(roots.length === 1 && item === roots[0])) finished.push(item);
  }

  let folded = new Set<string>();
  // Doubling, because a chain has as many levels as steps.
  for (let level = 1; visible(roots, folded).length > MOST_NODES; level = next(level)) {
    const low = finished.filter((item) => (height.get(item) ?? 0) <= level);
    folded = new Set(low.map((item) => item.id));
    if (low.length === finished.length) break;
  }
  for (const [id, isFolded] of chosen) {
    if (isFolded) folded.add(id);
    else folded.delete(id);
  }
  return folded;
}

const next = (level: number) => (level < 4 ? level + 1 : level * 2);

export function visible(roots: Item[], folded: ReadonlySet<string>): Item[] {
  return walk(roots, (item) => (folded.has(item.id) ? [] : item.children));
}
