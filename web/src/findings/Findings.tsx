/** What went wrong in a run, as the server found it. */
import { ChevronDown, ChevronUp } from "lucide-react";
import { memo, useState } from "react";
import type { Api, Run, StepRow } from "../api/types";
import { useResource } from "../api/useResource";
import { count, plural, spent } from "../model/format";
import { FINDINGS, SEVERITIES } from "../model/kinds";
import { runHref } from "../model/route";
import { title } from "../model/wording";
import { IconButton, Problem } from "../shell/controls";
import { TypeIcon } from "../shell/marks";
import { useNow } from "../shell/useNow";
import { setParams, useRoute } from "../shell/useRoute";
import { Verdict } from "./Verdict";
import "./findings.css";

interface Props {
  run: Run;
  rows: ReadonlyMap<string, StepRow>;
}

const FIRST_FINDINGS = 3;
const FIRST_STEPS = 6;
const MORE = 50;

/** `opening` is called before a link leads to evidence, which a replay may not have come to. */
export function Findings({ run, rows, opening }: Props & { opening: () => void }) {
  // A note is no reason to move a map that someone is watching.
  if (run.status === "active" && (!run.verdict || run.verdict_severity === "note")) return null;
  return (
    <section
      className="findings"
      aria-label="Findings"
      onClick={({ target }) => (target as Element).closest("a") && opening()}
    >
      <Found run={run} rows={rows} />
    </section>
  );
}

const Found = memo(function Found({ run, rows }: Props) {
  const folded = useRoute().params.findings === "folded";
  const [most, setMost] = useState(FIRST_FINDINGS);
  const live = run.status === "active";
  // A stall grows with nothing else changing. Each answer costs the server a look at every step.
  const version = `${run.verdict} ${run.steps} ${useNow(live, 5000)}`;
  const pause = !live ? 250 : run.steps < 1000 ? 1000 : 15_000;
  const { data, error } = useResource<Api["Findings"]>(`runs/${run.id}/findings`, version, pause);
  const all = data?.findings ?? [];
  // The stored verdict of a run that has ended leaves out what history says.
  if (!run.verdict && !all.length) return null;
  const [first] = all;
  const told =
    run.verdict || !data || !first
      ? run
      : {
          ...run,
          verdict: data.verdict,
          verdict_step: first.steps[0] ?? null,
          verdict_severity: first.severity,
        };
  return (
    <>
      {folded || !all.length ? (
        <div>
          <Verdict run={told} />
          <Problem>{data ? "" : error}</Problem>
        </div>
      ) : (
        <ol>
          {all.slice(0, most).map((finding) => (
            <Finding key={`${finding.kind} ${finding.steps[0]}`} {...{ finding, run, rows }} />
          ))}
          {all.length > most && (
            <li>
              <button className="link" onClick={() => setMost(most + MORE)}>
                {plural(all.length - most, "more finding")}
              </button>
            </li>
          )}
        </ol>
      )}
      <IconButton
        Icon={folded ? ChevronDown : ChevronUp}
        label={folded ? "Show the findings" : "Fold the findings"}
        onClick={() => setParams({ findings: folded ? "" : "folded" })}
      />
    </>
  );
});

function Finding({ finding, run, rows }: Props & { finding: Api["StatedFinding"] }) {
  const { params } = useRoute();
  const [most, setMost] = useState(FIRST_STEPS);
  const { Icon, colour, label } = SEVERITIES[finding.severity];
  const steps = finding.steps.slice(0, most).flatMap((id) => rows.get(id) ?? []);
  const left = finding.steps.length - most;
  return (
    <li className="finding" data-severity={finding.severity}>
      <b style={{ color: colour }}>
        <Icon role="img" aria-label={label} />
        {FINDINGS[finding.kind]}
      </b>
      <div className="claim">
        <span className="prose">{finding.message}</span>
        <span className="evidence">
          {steps.map((step, place) => {
            // Steps of one title, one after another, are only counted.
            const nth =
              place - steps.findLastIndex((each, at) => at < place && title(each) !== title(step));
            return (
              <a
                key={step.id}
                href={runHref(run.id, { view: params.view, step: step.id })}
                aria-label={`${title(step)}, evidence ${place + 1} of ${finding.steps.length}`}
                aria-current={step.id === params.step}
              >
                {nth > 1 ? (
                  nth
                ) : (
                  <>
                    <TypeIcon type={step.type} />
                    <span className="clip">{title(step)}</span>
                  </>
                )}
              </a>
            );
          })}
          {left > 0 && (
            <button className="link" onClick={() => setMost(most + MORE)}>
              {count(left)} more
            </button>
          )}
        </span>
      </div>
      <span className="spent muted" title="What it cost">
        {spent(finding)}
      </span>
    </li>
  );
}
