import { memo } from "react";
import { href } from "../model/route";
import { Controls } from "./Controls";
import { Requests, useWatched } from "./Requests";
import { Unlock } from "./Unlock";
import { isOpen, isPending, useSteering } from "./useSteering";

// The map shows every decision as a step, and needs the room.
const SETTLED = 2;

/** One run's controls and requests. Nothing, for a run that did not opt in. */
export const RunSteering = memo(function RunSteering({
  id,
  cancels,
}: {
  id: string;
  cancels?: boolean;
}) {
  const { requests, runs } = useSteering(id);
  const [run] = runs;
  const watched = useWatched(requests);
  const recent = watched.filter((each) => !isPending(each)).slice(-SETTLED);
  const live = (run && isOpen(run)) || requests.some(isPending);
  const steered = requests.some((each) => !isPending(each)) || !!run?.controls.length;
  if (!live && !steered) return null;
  return (
    <section className="steering" aria-label="Steering">
      {live && <Unlock />}
      {run && <Controls run={run} cancels={cancels} />}
      <Requests requests={watched.filter((each) => isPending(each) || recent.includes(each))} />
      {steered && (
        <a className="to-audit" href={href("/audit", { run: id })}>
          Who steered this run
        </a>
      )}
    </section>
  );
});
