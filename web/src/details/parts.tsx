/** What the side panel is built from. */
import { createContext, useContext, type ReactNode } from "react";
import type { Api, Step } from "../api/types";
import { count } from "../model/format";
import { title } from "../model/wording";
import { select } from "../run/select";
import { TypeIcon } from "../shell/marks";
import "./details.css";

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="section">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function StepLink({ step }: { step: Step }) {
  return (
    <button className="step-link" onClick={() => select(step.id)}>
      <TypeIcon type={step.type} />
      <span className="clip">{title(step)}</span>
    </button>
  );
}

/** Asks for the values around it again, uncut. */
export const LoadWhole = createContext(() => {});

export function Value({ value, code = false }: { value: Api["Value"]; code?: boolean }) {
  const loadWhole = useContext(LoadWhole);
  const Tag = value.json || code ? "pre" : "p";
  return (
    <>
      <Tag className="prose">
        {value.text || <span className="muted">(empty)</span>}
        {value.cut && "…"}
      </Tag>
      {value.cut && (
        <button className="link" onClick={loadWhole}>
          Show all {count(value.size)} characters
        </button>
      )}
    </>
  );
}
