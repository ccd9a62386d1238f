import { useEffect, useState } from "react";
import { messageOf, request } from "../api/request";
import type { Api } from "../api/types";

const RETRY = 2000;
// A streamed answer changes with every word.
const PAUSE = 50;

/** A conversation as it grows: the server holds each request until there is a change. */
export function useThread(id: string) {
  const [state, setState] = useState<{ id?: string; turns?: Api["Turn"][]; error?: string }>({});
  useEffect(() => {
    if (!id) return;
    const left = new AbortController();
    async function poll() {
      let after = "";
      while (!left.signal.aborted) {
        const path = `agent/conversations/${encodeURIComponent(id)}${after}`;
        const found = await request<Api["Thread"]>(path, "GET", undefined, left.signal).then(
          ({ revision, turns }) => ({ revision, turns, error: undefined }),
          (problem: unknown) => ({ error: messageOf(problem) }),
        );
        setState((old) =>
          left.signal.aborted ? old : { ...(old.id === id && old), id, ...found },
        );
        after = "revision" in found ? `?after=${found.revision}` : "";
        await new Promise((done) => setTimeout(done, found.error ? RETRY : PAUSE));
      }
    }
    void poll();
    return () => left.abort();
  }, [id]);
  return state.id === id ? state : {};
}

export const isUnderWay = ({ status }: Api["Turn"]) =>
  status === "running" || status === "waiting" || status === "stopping";

export const lastRun = (turn: Api["Turn"]) => turn.runs.at(-1) ?? turn.id;
