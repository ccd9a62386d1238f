/** Which tasks are too hard for an agent, and how it most often goes and fails. */
import type { Api } from "../api/types";
import { useResource } from "../api/useResource";
import { count, plural } from "../model/format";
import { href, query } from "../model/route";
import { filtersOf, PERIODS } from "../runs/RunFilters";
import { Choice, Problem } from "../shell/controls";
import { Frame } from "../shell/Frame";
import { useNow } from "../shell/useNow";
import { setParams, useRoute } from "../shell/useRoute";
import { Charts, type RunsHref } from "./Charts";
import { percent } from "./measures";
import "./insights.css";

type Agent = Api["KnownAgent"];

const nameOf = ({ name, service }: Pick<Agent, "name" | "service">) =>
  [name || "Unnamed", service].filter(Boolean).join(" · ");

export function InsightsPage() {
  const { name, service, last, agent: chosen } = useRoute().params;
  const { since } = filtersOf({ last }, useNow(true, 60_000));
  const { data, error } = useResource<Api["KnownAgents"]>(
    `insights${query({ since })}`,
    useNow(true, 5000),
  );
  const agents = data?.agents ?? [];
  // An address leaves out what is empty, so `agent` marks the choice of one with neither.
  const asked = (name ?? service ?? chosen) !== undefined;
  const agent = asked
    ? (agents.find((each) => each.name === (name ?? "") && each.service === (service ?? "")) ??
      agents.find((each) => each.name === name && service === undefined))
    : agents[0];
  const missing = nameOf({ name: name ?? "", service: service ?? "" });
  return (
    <Frame title="Insights" place="Insights">
      <main className="insights">
        <div className="toolbar">
          <h1>Insights</h1>
          {agents.length > 0 && (
            <select
              aria-label="Agent"
              value={agent ? agents.indexOf(agent) : -1}
              onChange={({ target }) => {
                const { name, service } = agents[Number(target.value)] ?? {};
                setParams({ name, service, agent: name || service ? "" : "unnamed" });
              }}
            >
              {!agent && <option value={-1}>{missing}</option>}
              {agents.map((each, place) => (
                <option key={`${each.name}\n${each.service}`} value={place}>
                  {nameOf(each)}
                </option>
              ))}
            </select>
          )}
          <Choice param="last" label="Period" options={[["", "Any time"], ...PERIODS]} />
          {agent && (
            <p>
              <b>{plural(agent.runs, "run")}</b>, of which {count(agent.failed_runs)} failed (
              {percent(agent.failed_runs / agent.runs)})
            </p>
          )}
        </div>
        <Problem>{error}</Problem>
        {agent ? (
          <OfAgent key={nameOf(agent)} {...{ agent, since, last }} />
        ) : (
          data && (
            <p className="notice">
              No run {asked && `of ${missing} `}has completed or failed{" "}
              {since ? "in this period" : "yet"}.
            </p>
          )
        )}
      </main>
    </Frame>
  );
}

function OfAgent({ agent, since, last }: { agent: Agent; since?: string; last?: string }) {
  const { name, service } = agent;
  const { data, error } = useResource<Api["Insights"]>(
    `insights/agent${query({ name, service, since })}`,
    `${agent.runs} ${agent.failed_runs}`,
    5000,
  );
  if (!data) return <Problem>{error}</Problem>;
  const runsHref: RunsHref = (among, about) => href("/", { name, service, last, among, about });
  const paths = data.paths.map((path) => ({
    ...path,
    text: path.moves.join(" → ") || "No tools or nodes",
    note: `${count(path.failed_runs)} failed`,
  }));
  const causes = data.causes.map((cause) => ({
    ...cause,
    text: cause.cause,
    note: `${percent(cause.runs / data.failed_runs)} of failures`,
  }));
  return (
    <>
      <Charts charts={data.charts} runsHref={runsHref} />
      <div className="rankings">
        <Ranking title="Most common paths" groups={paths} runsHref={runsHref} />
        <Ranking title="Most frequent root causes" groups={causes} runsHref={runsHref} />
      </div>
    </>
  );
}

interface RankingProps {
  title: string;
  groups: { among: string; runs: number; failed_runs: number; text: string; note: string }[];
  runsHref: RunsHref;
}

function Ranking({ title, groups, runsHref }: RankingProps) {
  const most = groups[0]?.runs ?? 1;
  return (
    <section className="panel ranking" aria-label={title}>
      <h2>{title}</h2>
      {!groups.length && <p className="muted">No run has failed.</p>}
      <ol>
        {groups.map(({ among, runs, failed_runs, text, note }) => (
          <li key={among}>
            <a href={runsHref(among, text.slice(0, 120))}>
              <span className="prose">{text}</span>
              <b className="number">{plural(runs, "run")}</b>
              <span className="share" style={{ width: `${(100 * runs) / most}%` }}>
                <i style={{ width: `${(100 * failed_runs) / runs}%` }} />
              </span>
              <span className="number muted">{note}</span>
            </a>
          </li>
        ))}
      </ol>
    </section>
  );
}
