import { expect, test } from "vitest";
import { moments, stepsAt, stops, watchableSpeed } from "./replay";
import { FAILED, step } from "./samples";

const steps = [
  step("agent", null, 0, 20, { gave: "done" }),
  step("turn", "agent", 1, 10),
  step("chat", "turn", 2, 4, { type: "tool_selection", thought: "hm", input_tokens: 7 }),
  step("book", "turn", 5, 9, { ...FAILED, asked: "room" }),
  step("hang", "agent", 11, null, { status: "lost" }),
];
const at = (time: number) =>
  Object.fromEntries(stepsAt(steps, time, 20).map((each) => [each.id, each]));

test("a step is absent, then running, then as it ended", () => {
  expect([4, 5, 8.9, 9].map((time) => at(time).book?.status)).toEqual([
    undefined,
    "active",
    "active",
    "failed",
  ]);
});

test("a running step gives nothing of its end away", () => {
  expect(at(3).chat).toMatchObject({
    type: "llm_thinking",
    thought: "",
    input_tokens: null,
    end: null,
  });
  expect(at(6).book).toMatchObject({ asked: "room", error: null, error_origin: false });
  expect(at(19).agent?.gave).toBe("");
});

test("a lost step runs until the last moment, which shows the stored run", () => {
  expect(at(19).hang?.status).toBe("active");
  expect(stepsAt(steps, 20, 20)).toBe(steps);
});

test("stepping passes over the end of a turn, which brings no news", () => {
  expect(moments(steps)).toEqual([0, 1, 2, 4, 5, 9, 10, 11, 20]);
  expect(stops(steps)).toEqual([0, 1, 2, 4, 5, 9, 11, 20]);
});

test("the first speed makes a run watchable", () => {
  expect([0, 2000, 30_000, 600_000, 1e9].map(watchableSpeed)).toEqual([0.05, 0.25, 1, 16, 256]);
});
