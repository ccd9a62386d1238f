import { useEffect, useMemo, useState } from "react";
import type { Step } from "../api/types";
import { extent, moments, stepsAt, stops, watchableSpeed } from "../model/replay";
import { setParams, useRoute } from "../shell/useRoute";

export type Replay = ReturnType<typeof useReplay>;

// A link holds the time to a microsecond, rounded up.
const ROUNDING = 0.002;

/** `offset` is the time since the run's start, or null outside a replay. */
export function useReplay(all: readonly Step[]) {
  const linked = Number.parseFloat(useRoute().params.at ?? "");
  // While it moves, the time is kept here: browsers limit how often the address may change.
  const [moving, setMoving] = useState<number | null>(null);
  const [wantsToPlay, setPlaying] = useState(false);
  const [chosenSpeed, setSpeed] = useState<number | null>(null);

  const [first, last] = useMemo(() => extent(all), [all]);
  const length = last - first;
  const wanted = moving ?? (Number.isNaN(linked) ? null : linked);
  const offset = wanted === null ? null : Math.min(Math.max(wanted, 0), length);
  const playing = wantsToPlay && offset !== null && offset < length;
  const speed = chosenSpeed ?? watchableSpeed(length);

  useEffect(() => {
    if (!playing) return;
    let before = performance.now();
    const timer = setInterval(() => {
      const passed = performance.now() - before;
      before += passed;
      setMoving((old) => (old ?? 0) + passed * speed);
    }, 40);
    return () => clearInterval(timer);
  }, [playing, speed]);

  useEffect(() => {
    if (playing || moving === null) return;
    const timer = setTimeout(() => {
      setParams({ at: String(Math.ceil(Math.min(moving, length) * 1000) / 1000) });
      setMoving(null);
      setPlaying(false);
    }, 150);
    return () => clearTimeout(timer);
  }, [playing, moving, length]);

  const replaying = offset !== null;
  const times = useMemo(() => (replaying ? moments(all) : []), [all, replaying]);
  const time = offset === null ? null : offset < length ? first + offset : last;
  // The steps change only at a moment, not on each tick.
  const settled = time === null ? Infinity : (times.findLast((each) => each <= time) ?? first);
  const steps = useMemo(() => stepsAt(all, settled, last), [all, settled, last]);

  function seek(to: number) {
    setPlaying(false);
    setMoving(to);
  }

  return {
    steps,
    time,
    offset,
    first,
    length,
    playing,
    speed,
    setSpeed,
    seek,
    play() {
      setMoving(offset === null || offset >= length ? 0 : offset);
      setPlaying(true);
    },
    pause: () => setPlaying(false),
    step(direction: 1 | -1) {
      const [now, places] = [time ?? last, stops(all)];
      const next =
        direction > 0
          ? (places.find((each) => each > now + ROUNDING) ?? last)
          : (places.findLast((each) => each < now - ROUNDING) ?? first);
      seek(next - first);
    },
    leave() {
      setPlaying(false);
      setMoving(null);
      setParams({ at: "" });
    },
  };
}
