import fc from "fast-check";
import { expect, test } from "vitest";
import "../model/samples";
import { linesOf, parted, stopsOf } from "./lines";

const CHANGES = { "=": "same", "~": "changed", "+": "added", "-": "removed" } as const;
const rows = (text: string) =>
  text.split(" ").map((row) => ({
    change: CHANGES[row[0] as keyof typeof CHANGES],
    depth: Number(row.slice(1)),
  }));
const drawn = (text: string, opened = -1) =>
  linesOf(rows(text), (index) => index === opened)
    .map(({ index, hidden }) => (hidden ? `(${hidden})` : index))
    .join(" ");

test("a difference keeps the rows that it is in, and equal stretches close up", () => {
  const outline = "=0 =1 =2 =2 =1 =2 =2 ~2 =2 =1 =2";
  expect(drawn(outline)).toBe("0 (3) 4 (2) 7 (3)");
  expect(drawn(outline, 5)).toBe("0 (3) 4 5 6 7 (3)");
  expect(drawn("=0 =1 +1")).toBe("0 1 2");
});

test("a branch that one run lacks is one stop", () => {
  expect(stopsOf(rows("~0 =1 -1 -2 -3 -2 +1 +2 =1 ~2"))).toEqual([0, 2, 6, 9]);
});

test("whole words are marked, and no character is split", () => {
  expect(parted("12 rooms at 185 EUR", "12 rooms at 195 EUR")).toEqual([
    "12 rooms at ",
    "185",
    " EUR",
  ]);
  expect(parted("a 😀", "a 😁")).toEqual(["a ", "😀", ""]);
  expect(parted("go go", "go go go")).toEqual(["go go", "", ""]);
});

test("the parts are the text, and what is unmarked is the same on both sides", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "b", " ", "\n", "😀", "雨") });
  fc.assert(
    fc.property(text, text, (a, b) => {
      const [ours, theirs] = [parted(a, b), parted(b, a)];
      expect(ours.join("")).toBe(a);
      expect([ours[0], ours[2]]).toEqual([theirs[0], theirs[2]]);
    }),
  );
});
