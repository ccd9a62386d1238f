import { useEffect, useState } from "react";
import type { Params } from "../model/route";
import { follow } from "./feed";
import { exportedAt, recorded } from "./recorded";
import { doubtSession } from "./request";
import { apply, NOTHING, type RunState } from "./runState";
import type { Api } from "./types";

let skew = 0;

/** By the server's clock, which a phone's may be far from. */
export const serverNow = () => exportedAt ?? Date.now() + skew;

export function setClock(now: number) {
  // Less than this is the message's own delay, and would make elapsed times jitter.
  if (Math.abs(now - serverNow()) > 1000) skew = now - Date.now();
}

function listen(
  params: Params,
  setOffline: (offline: boolean) => void,
  receive: (message: Api["FeedMessage"]) => void,
) {
  return follow(document.baseURI, params, {
    message(message) {
      setClock(message.now);
      setOffline(false);
      receive(message);
    },
    dropped() {
      setOffline(true);
      doubtSession();
    },
  });
}

export function useRun(id: string): RunState & { offline: boolean } {
  const [shown, show] = useState(() => ({
    ...(recorded?.feeds[id] ?? []).reduce((state, message) => apply(state, id, message), NOTHING),
    whole: !!recorded,
  }));
  const [offline, setOffline] = useState(false);
  useEffect(() => {
    if (recorded) return;
    let [state, frame] = [NOTHING, 0];
    const stop = listen({ run: id }, setOffline, (message) => {
      state = apply(state, id, message);
      // However many messages come, the page draws once a frame, and a hidden tab not at all.
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        if (state.whole) show(state);
      });
    });
    return () => {
      stop();
      cancelAnimationFrame(frame);
    };
  }, [id]);
  return { ...shown, offline };
}

/** Calls `changed` when any run has changed since `cursor`. Returns whether the feed is down. */
export function useChanges(cursor: string | undefined, changed: () => void): boolean {
  const [offline, setOffline] = useState(false);
  useEffect(() => {
    if (cursor === undefined || recorded) return;
    return listen({ steps: "false", cursor }, setOffline, (message) => {
      if (message.type !== "heartbeat") changed();
    });
  }, [cursor, changed]);
  return offline;
}
