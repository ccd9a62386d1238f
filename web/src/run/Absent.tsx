import { useContext, useEffect, useState } from "react";
import { recorded } from "../api/recorded";
import { messageOf, request } from "../api/request";
import { Problem } from "../shell/controls";
import { Session } from "../shell/session";
import { RunSteering } from "../steering/RunSteering";

/** A run that the store lacks. The feed brings it if it starts, or once it has been fetched. */
export function Absent({ id, deleted }: { id: string; deleted: boolean }) {
  const backend = useContext(Session)?.backend;
  const [error, setError] = useState("");
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    if (!backend || deleted) return;
    request(`runs/${id}/fetch`, "POST").catch((problem: unknown) => setError(messageOf(problem)));
  }, [id, backend, deleted, attempt]);

  const title = backend && !error ? `Fetching the run from ${backend}` : "Waiting for this run";
  const gone = recorded ? "This run is not in the file" : deleted && "This run was deleted";
  return (
    <main className="notice">
      <h1>{gone || title}</h1>
      <code className="prose">{id}</code>
      {!gone && <p>The viewer has no step of it. It appears here as soon as one arrives.</p>}
      <RunSteering id={id} />
      <Problem>{error}</Problem>
      {error && (
        <button
          className="button"
          onClick={() => {
            setError("");
            setAttempt(attempt + 1);
          }}
        >
          Ask {backend} again
        </button>
      )}
      <a href="#/">All runs</a>
    </main>
  );
}
