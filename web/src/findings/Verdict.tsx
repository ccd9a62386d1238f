import type { Run } from "../api/types";
import { SEVERITIES } from "../model/kinds";
import { runHref } from "../model/route";
import "./findings.css";

/** A run's findings in one line, which leads to the evidence of the first. */
export function Verdict({ run }: { run: Run }) {
  if (!run.verdict_severity) return null;
  const { Icon, colour, label } = SEVERITIES[run.verdict_severity];
  return (
    <a
      className="verdict"
      href={runHref(run.id, { step: run.verdict_step ?? "" })}
      style={{ color: colour }}
      title={run.verdict}
      data-severity={run.verdict_severity}
    >
      <Icon role="img" aria-label={label} />
      <span className="clip">{run.verdict}</span>
    </a>
  );
}
