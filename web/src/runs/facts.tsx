/** How the list and a run's own page say the same things. */
import type { Run } from "../api/types";
import { cost, count, duration } from "../model/format";

export function headline({ prompt, name, id, resumes }: Run): string {
  if (resumes) return prompt ? `Resumed with ${prompt}` : `${name || "A run"} resumed`;
  return prompt || name || `Unnamed run ${id.slice(0, 8)}`;
}

/** Of a run whose end nobody saw, only a lower bound is known. */
export function lengthOf({ status, start, duration: known }: Run, now: number): string {
  if (status === "active") return duration(Math.max(now - start, known));
  return `${status === "lost" || status === "unfinished" ? "≥ " : ""}${duration(known)}`;
}

/** Calls with no known price are left out, so then it is a lower bound. */
export const costOf = (run: Run) =>
  `${run.cost !== null && run.unpriced_calls ? "≥ " : ""}${cost(run.cost)}`;

export function Failures({ run }: { run: Run }) {
  if (!run.failed_steps) return null;
  return (
    <span className="tag failure">
      {count(run.failed_steps)} {run.failed_steps === 1 ? "step" : "steps"} failed
    </span>
  );
}
