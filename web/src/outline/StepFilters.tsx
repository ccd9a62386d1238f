import { useMemo, type ReactNode } from "react";
import type { Step } from "../api/types";
import { STATUSES, TYPES } from "../model/kinds";
import type { Tree } from "../model/tree";
import { Choice, SearchField } from "../shell/controls";
import { setParams } from "../shell/useRoute";
import { DETAILS } from "./rows";

interface Props {
  tree: Tree;
  found: string;
  children: ReactNode;
}

/** Offers only the values that this run has. */
export function StepFilters({ tree, found, children }: Props) {
  const { types, agents, statuses } = useMemo(() => {
    const values = <K extends keyof Step>(key: K) => [
      ...new Set(tree.all.map(({ step }) => step[key])),
    ];
    return {
      types: values("type").map((type) => [type, TYPES[type].label] as const),
      agents: values("agent")
        .filter(Boolean)
        .map((agent) => [agent, agent] as const),
      statuses: values("status").map((status) => [status, STATUSES[status].label] as const),
    };
  }, [tree]);
  return (
    <div className="toolbar">
      <SearchField label="Filter steps" />
      <Choice param="type" label="Type" options={[["", "Any type"], ...types]} />
      <Choice param="agent" label="Agent" options={[["", "Any agent"], ...agents]} />
      <Choice param="status" label="Status" options={[["", "Any status"], ...statuses]} />
      <Choice
        param="detail"
        label="Level of detail"
        options={Object.entries(DETAILS).map(([value, { label }]) => [value, label])}
      />
      {children}
      <span className="muted" role="status">
        {found}
      </span>
      {found && (
        <button
          className="link"
          onClick={() => setParams({ text: "", type: "", agent: "", status: "" })}
        >
          Clear
        </button>
      )}
      <span className="heat-key muted push" title="A step's time outside the steps within it">
        Self time <i />
      </span>
    </div>
  );
}
