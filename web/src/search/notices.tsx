/** What search and similar runs say while they cannot answer in full. */
import { useContext, useState } from "react";
import { messageOf, request } from "../api/request";
import { count, plural } from "../model/format";
import { Problem } from "../shell/controls";
import { Session } from "../shell/session";
import type { Index } from "./useIndex";

export function Progress({ index, waiting }: { index: Index; waiting: number }) {
  if (!waiting) return null;
  const done = Math.max(index.steps - waiting, 0);
  return (
    <p className="indexing muted">
      <progress aria-label="Indexing" value={done} max={index.steps} />
      Indexed {count(done)} of {plural(index.steps, "step")}. The rest are not searched yet.
    </p>
  );
}

export function NoModel({ index, changed }: { index: Index; changed: () => void }) {
  const mayChoose = useContext(Session)?.role === "operate";
  const [error, setError] = useState("");
  const turnOn = () =>
    void request("search/meaning", "PUT", { on: true }).then(changed, (problem: unknown) =>
      setError(messageOf(problem)),
    );
  if (index.meaning === "loading") {
    return (
      <div className="notice" role="status">
        <h2>Loading the model</h2>
        <p>{index.model} is downloaded once, if this machine does not have it.</p>
      </div>
    );
  }
  const isOff = index.meaning === "off";
  return (
    <div className="notice no-model">
      <h2>Search by meaning is {isOff ? "off" : "not available"}</h2>
      {isOff ? (
        <p>
          It needs a small model, which the viewer downloads once from Hugging Face (24 MB). Your
          runs stay on this machine. For a model of your own, start it with{" "}
          <code>--model FOLDER</code>.
        </p>
      ) : (
        <p className="prose">{index.message.replace(/^./, (first) => first.toUpperCase())}</p>
      )}
      {mayChoose && (isOff || index.model) && (
        <button className="button primary" onClick={turnOn}>
          {isOff ? "Download and turn on" : "Try again"}
        </button>
      )}
      {!mayChoose && isOff && <p>Someone with the role “operate” can turn it on.</p>}
      <p>Text search works without it.</p>
      <Problem>{error}</Problem>
    </div>
  );
}
