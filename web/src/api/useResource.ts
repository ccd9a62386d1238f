import { useEffect, useRef, useState } from "react";
import { messageOf, request } from "./request";

interface Resource<T> {
  data?: T;
  error?: string;
  /** The data is still that of an earlier path. */
  stale: boolean;
}

/**
 * Gets a path, and again when `version` changes: one request at a time and `pause` ms apart, so a
 * busy run cannot flood the server. A null path gets nothing.
 */
export function useResource<T>(path: string | null, version?: unknown, pause = 250): Resource<T> {
  const [found, setFound] = useState<{ path?: string; data?: T; error?: string }>({});
  const refresh = useRef(() => {});

  useEffect(() => {
    const state = { wanted: false, busy: false, over: false };
    async function load() {
      state.wanted = true;
      if (state.busy || path === null) return;
      state.busy = true;
      while (state.wanted && !state.over) {
        state.wanted = false;
        const outcome = await request<T>(path).then(
          (data) => ({ data }),
          (error: unknown) => ({ error: messageOf(error) }),
        );
        setFound((old) => {
          if (state.over) return old;
          return { path, data: old.path === path ? old.data : undefined, ...outcome };
        });
        await new Promise((done) => setTimeout(done, pause));
      }
      state.busy = false;
    }
    refresh.current = () => void load();
    return () => {
      state.over = true;
    };
  }, [path, pause]);
  useEffect(() => refresh.current(), [path, pause, version]);

  const stale = found.path !== path;
  return { data: found.data, error: stale ? undefined : found.error, stale };
}
