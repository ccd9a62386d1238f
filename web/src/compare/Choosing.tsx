/** While `compare` is in the list's address, a click on a run chooses it instead of opening it. */
import { X } from "lucide-react";
import { serverNow } from "../api/useFeed";
import { useSummary } from "../api/useSummary";
import { moment } from "../model/format";
import { compareHref, href, runHref, type Params } from "../model/route";
import { headline } from "../runs/facts";
import { IconButton } from "../shell/controls";
import { setParams } from "../shell/useRoute";
import "./compare.css";

export function targetOf(run: string, params: Params): string {
  const { compare } = params;
  if (!compare) return runHref(run);
  if (compare !== "choose" && compare !== run) return compareHref(compare, run);
  return href("/", { ...params, compare: compare === run ? "choose" : run });
}

export function Choosing({ chosen }: { chosen: string }) {
  return (
    <div className="choosing">
      <p role="status">
        {chosen === "choose" ? (
          <b>Choose the first of two runs to compare.</b>
        ) : (
          <First id={chosen} />
        )}
      </p>
      <IconButton Icon={X} label="Stop choosing" onClick={() => setParams({ compare: "" })} />
    </div>
  );
}

function First({ id }: { id: string }) {
  const run = useSummary(id);
  return (
    <>
      <b>Choose the run to compare with</b>
      <span className="clip">
        <span className="letter">A</span>{" "}
        {run ? `${moment(run.start, serverNow())} · ${headline(run)}` : id}
      </span>
    </>
  );
}
