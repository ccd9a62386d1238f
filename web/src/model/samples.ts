/** Steps for tests. */
import fc from "fast-check";
import type { Step } from "../api/types";
import { BLANK } from "./tree";

fc.configureGlobal({ seed: 1, numRuns: 200 });

/** A tool call named after its id's letters, unless `more` says otherwise. */
export function step(
  id: string,
  parent: string | null,
  start: number,
  end: number | null,
  more: Partial<Step> = {},
): Step {
  const label = id.replace(/\d/g, "");
  const status = end === null ? "active" : "completed";
  return {
    ...BLANK,
    id,
    parent,
    start,
    end,
    status,
    label,
    name: `execute_tool ${label}`,
    type: "tool_call",
    ...more,
  };
}

export const FAILED = { status: "failed", error_origin: true, error: "Boom" } as const;

/** An agent that calls one tool on each turn. */
export function agent(tools: string[], running = false): Step[] {
  const turns = tools.flatMap((label, place) => {
    const [turn, at] = [`turn${place + 1}`, 10 * place + 1];
    const open = running && place === tools.length - 1;
    return [
      step(turn, "agent", at, open ? null : at + 9, { type: "turn", name: `turn ${place + 1}` }),
      step(`chat${place + 1}`, turn, at + 1, at + 3, { type: "tool_selection", operation: "chat" }),
      step(`${label}${place + 1}`, turn, at + 4, open ? null : at + 8),
    ];
  });
  return [
    step("agent", null, 0, running ? null : 10 * tools.length + 1, { type: "initial_prompt" }),
    ...turns,
  ];
}

/** No two turns running are alike. */
export const varied = (turns: number) =>
  Array.from({ length: turns }, (_, place) => (place % 2 ? "read" : "write"));

export function chain(depth: number): Step[] {
  return Array.from({ length: depth }, (_, level) =>
    step(`s${level}`, level ? `s${level - 1}` : null, level, 2 * depth - level),
  );
}

/** Any forest, with any overlaps and repeats. */
export const anySteps = fc
  .array(
    fc.record({
      parent: fc.nat(),
      delay: fc.nat(30),
      length: fc.option(fc.nat(12), { freq: 12 }),
      type: fc.constantFrom("tool_call" as const, "turn" as const, "initial_prompt" as const),
    }),
    { minLength: 1, maxLength: 60, size: "max" },
  )
  .map((drafts) => {
    const steps: Step[] = [];
    for (const [place, { parent, delay, length, type }] of drafts.entries()) {
      const above = steps[parent % Math.min(place + 1, 8)];
      const start = (above?.start ?? 0) + delay;
      steps.push(
        step(`s${place}`, above?.id ?? null, start, length === null ? null : start + length, {
          type,
        }),
      );
    }
    return steps;
  });
