/** An exported file has no server. It holds the answers that one gave, and the page reads those. */
import type { Api } from "./types";

interface Recorded {
  runs: string[];
  feeds: Partial<Record<string, Api["FeedMessage"][]>>;
  answers: Partial<Record<string, unknown>>;
}

// The unit tests have no document.
const text = "document" in globalThis && document.getElementById("recorded")?.textContent;

/** Undefined in the viewer. */
export const recorded = text ? (JSON.parse(text) as Recorded) : undefined;

/** The clock of a file stands at the time of its export. */
export const exportedAt = recorded && Object.values(recorded.feeds)[0]?.[0]?.now;

export function answerOf({ answers }: Recorded, path: string): unknown {
  const answer = answers[path] ?? answers[path.replace(/\?.*/s, "")];
  if (answer === undefined) throw new Error("This is not in the exported file.");
  return answer;
}
