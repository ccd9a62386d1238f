import { Pause, Play, StepBack, StepForward, X } from "lucide-react";
import { duration } from "../model/format";
import { SPEEDS } from "../model/replay";
import { IconButton } from "../shell/controls";
import type { Replay } from "./useReplay";

// Whole numbers, so that the slider's end is exactly the run's.
const NOTCHES = 1000;

/** `failures` are the times at which one started. */
export function ReplayBar({ replay, failures }: { replay: Replay; failures: number[] }) {
  const { playing, length, first } = replay;
  const offset = replay.offset ?? 0;
  const notch = (ms: number) => Math.round((NOTCHES * ms) / (length || 1));
  const written = offset ? duration(offset) : "0 ms";
  return (
    <section className="replay" aria-label="Replay">
      <IconButton Icon={StepBack} label="Step back" onClick={() => replay.step(-1)} />
      <IconButton
        Icon={playing ? Pause : Play}
        label={playing ? "Pause" : "Play"}
        look="primary"
        onClick={() => (playing ? replay.pause() : replay.play())}
      />
      <IconButton Icon={StepForward} label="Step forward" onClick={() => replay.step(1)} />
      <div className="scrubber">
        {[...new Set(failures.map((time) => notch(time - first)))].map((place) => (
          <i key={place} style={{ left: `${(100 * place) / NOTCHES}%` }} />
        ))}
        <input
          type="range"
          aria-label="Time"
          aria-valuetext={written}
          max={NOTCHES}
          value={notch(offset)}
          onChange={(event) => replay.seek((event.target.valueAsNumber / NOTCHES) * length)}
        />
      </div>
      <span className="number muted">
        {written} / {duration(length)}
      </span>
      <select
        aria-label="Speed"
        value={replay.speed}
        onChange={(event) => replay.setSpeed(Number(event.target.value))}
      >
        {SPEEDS.map((speed) => (
          <option key={speed} value={speed}>
            {speed}×
          </option>
        ))}
      </select>
      <IconButton Icon={X} label="Leave the replay" onClick={() => replay.leave()} />
    </section>
  );
}
