import type { Api } from "../api/types";
import { count } from "../model/format";

export type Measure = Api["Chart"]["measure"];

export const MEASURES: Record<Measure, { label: string; meaning: string }> = {
  turns: { label: "Turns", meaning: "Model calls, each with the tool calls after it" },
  depth: { label: "Depth", meaning: "Levels of steps inside steps" },
  branching: { label: "Branching", meaning: "The most steps side by side" },
  tools: { label: "Distinct tools", meaning: "Different tools that were called" },
  handoffs: { label: "Handoffs", meaning: "Times that control passed to another agent" },
  context_growth: {
    label: "Context growth",
    meaning: "Tokens by which an agent's prompt outgrew its first",
  },
};

export const percent = (share: number) => `${Math.round(100 * share)}%`;

export const range = ({ least, most }: Api["Band"]) =>
  least === most ? count(least) : `${count(least)}–${count(most)}`;
