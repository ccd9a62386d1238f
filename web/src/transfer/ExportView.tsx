/** The server makes each export. This fetches it, so that a refusal can be shown in its place. */
import { Download } from "lucide-react";
import { memo, useState, type ReactNode } from "react";
import { messageOf, save } from "../api/request";
import type { Api } from "../api/types";
import type { Params } from "../model/route";
import { Problem } from "../shell/controls";
import { setParams, useRoute } from "../shell/useRoute";
import { exported, usePicture } from "./usePicture";
import "./transfer.css";

// `Record` makes tsc hold these to the server's choices.
const FORMATS: Record<Api["Format"], string> = {
  markdown: "Markdown",
  html: "HTML",
  pytest: "pytest",
  json: "JSON",
  otlp: "OTLP",
  svg: "SVG",
  plantuml: "PlantUML",
  mermaid: "Mermaid",
};
const DIAGRAMS: Record<Api["Diagram"], string> = {
  activity: "Activity",
  sequence: "Sequence",
  handoffs: "Handoffs",
  graph: "Graph",
};

/** The diagram is drawn again when `status` changes. */
export const ExportView = memo(function ExportView({
  run,
  status,
}: Record<"run" | "status", string>) {
  const chosen = useRoute().params.diagram ?? "";
  const diagram = (Object.hasOwn(DIAGRAMS, chosen) ? chosen : "activity") as Api["Diagram"];
  const [agent, setAgent] = useState("");
  return (
    <section className="exports" aria-label="Export" tabIndex={0}>
      <section className="panel files">
        <h2>Files</h2>
        <Offer run={run} format="markdown">
          The findings and the steps, for a ticket.
        </Offer>
        <Offer run={run} format="html">
          This page in one file, with map and replay. It opens offline.
        </Offer>
        <Offer run={run} format="pytest" agent={agent.trim()}>
          A test that gives your agent this run's replies and results, and fails if its path
          changes.
          <input
            aria-label="Your agent, as module:object"
            placeholder="Your agent, as module:object"
            autoCapitalize="none"
            spellCheck={false}
            value={agent}
            onChange={(event) => setAgent(event.target.value)}
          />
        </Offer>
        <Offer run={run} format="json">
          The run's thoughts, for a script.
        </Offer>
        <Offer run={run} format="otlp">
          The spans as they were recorded, to import elsewhere.
        </Offer>
      </section>
      <section className="panel diagrams">
        <div className="toolbar">
          <h2>Diagrams</h2>
          {Object.entries(DIAGRAMS).map(([each, label]) => (
            <button
              key={each}
              className="button"
              aria-pressed={each === diagram}
              onClick={() => setParams({ diagram: each })}
            >
              {label}
            </button>
          ))}
        </div>
        <Diagram key={`${diagram} ${status}`} run={run} diagram={diagram} />
      </section>
    </section>
  );
});

function useDownload(run: string, params: Params) {
  const [error, setError] = useState("");
  const [busy, setBusy] = useState<Api["Format"]>();
  function download(format: Api["Format"]) {
    if (busy === format) return;
    setError("");
    setBusy(format);
    exported(run, { format, ...params })
      .then(save, (problem: unknown) => setError(messageOf(problem)))
      .finally(() => setBusy(undefined));
  }
  const button = (format: Api["Format"]) => (
    <button
      className="button"
      aria-label={`Download ${FORMATS[format]}`}
      aria-busy={busy === format}
      onClick={() => download(format)}
    >
      <Download /> {FORMATS[format]}
    </button>
  );
  return { button, error };
}

interface OfferProps {
  run: string;
  format: Api["Format"];
  agent?: string;
  children: ReactNode;
}

function Offer({ run, format, agent, children }: OfferProps) {
  const { button, error } = useDownload(run, { agent });
  return (
    <div className="offer">
      <div className="muted">{children}</div>
      {button(format)}
      <Problem>{error}</Problem>
    </div>
  );
}

function Diagram({ run, diagram }: { run: string; diagram: Api["Diagram"] }) {
  const { button, error } = useDownload(run, { diagram });
  const { picture, reason } = usePicture(run, diagram);
  return (
    <>
      <div className="toolbar formats">
        {button("svg")}
        {button("plantuml")}
        {button("mermaid")}
      </div>
      <Problem>{error}</Problem>
      {picture ? (
        <figure tabIndex={0} aria-label="Preview">
          <img src={picture} alt={`${DIAGRAMS[diagram]} diagram of this run`} />
        </figure>
      ) : (
        !error && (
          <p className="undrawn muted" role="status">
            {reason ?? "Drawing…"}
          </p>
        )
      )}
    </>
  );
}
