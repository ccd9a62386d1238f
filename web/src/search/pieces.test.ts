import { expect, test } from "vitest";
import { pieces } from "./pieces";

test("marks count an emoji as one", () => {
  expect(pieces("🙂 a hotel here", [[4, 9]])).toEqual(["🙂 a ", "hotel", " here"]);
  expect(pieces("plain", [])).toEqual(["plain"]);
});
