import { GitCompareArrows } from "lucide-react";
import type { Api, Run } from "../api/types";
import { useResource } from "../api/useResource";
import { compareHref } from "../model/route";
import { RunRow } from "../runs/RunRows";
import { Problem } from "../shell/controls";
import { NoModel, Progress } from "./notices";
import { edition, useIndex, type Index } from "./useIndex";
import "./search.css";

export function SimilarView({ run }: { run: Run }) {
  const [index, refresh] = useIndex();
  return (
    <section className="runs similar" aria-label="Similar runs">
      {index?.meaning === "on" ? (
        <Similar run={run} index={index} />
      ) : (
        index && <NoModel index={index} changed={refresh} />
      )}
    </section>
  );
}

function Similar({ run, index }: { run: Run; index: Index }) {
  const waiting = index.waiting_for_meaning;
  const { data, error } = useResource<Api["SimilarRuns"]>(
    `runs/${run.id}/similar`,
    edition(index, waiting),
    2000,
  );
  return (
    <>
      <Progress index={index} waiting={waiting} />
      <Problem>{error}</Problem>
      {data?.runs.length === 0 && !waiting && <p className="notice">No other run is like it.</p>}
      {!!data?.runs.length && (
        <>
          <p className="muted">
            {run.has_content
              ? "By what was asked and what happened, the most alike first."
              : "This run recorded no content, so only its steps' names and errors are compared."}
          </p>
          <ol className="panel list">
            {data.runs.map(({ run: other, similarity }) => (
              <li key={other.id}>
                <RunRow run={other} />
                <span className="likeness">
                  <span className="tag">Similarity {similarity.toFixed(2)}</span>
                  <a className="button quiet" href={compareHref(run.id, other.id)}>
                    <GitCompareArrows /> Compare
                  </a>
                </span>
              </li>
            ))}
          </ol>
        </>
      )}
    </>
  );
}
