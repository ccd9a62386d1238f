import { expect, test } from "vitest";
import { arrange, curve } from "./graph";

const links = (...pairs: string[]) =>
  pairs.map((pair) => ({ source: pair.charAt(0), target: pair.charAt(1) }));

test("each agent has a place of its own, right of its first caller, in a cycle too", () => {
  const { places } = arrange(["a", "b", "c", "d", "z"], links("ab", "ac", "ba", "cd", "da"));
  const x = (name: string) => places.get(name)?.x ?? NaN;
  expect(x("a") < x("b") && x("b") === x("c") && x("c") < x("d")).toBe(true);
  expect(new Set([...places.values()].map((place) => JSON.stringify(place))).size).toBe(5);
});

test("the counts of the way there and the way back do not cover each other", () => {
  const here = { x: 0, y: 0 };
  for (const there of [
    { x: 290, y: 0 },
    { x: 290, y: 72 },
    { x: 0, y: 72 },
  ]) {
    const [a, b] = [curve(here, there).middle, curve(there, here).middle];
    expect(Math.hypot(a.x - b.x, a.y - b.y)).toBeGreaterThanOrEqual(16);
  }
});
