import { useEffect, useReducer } from "react";
import type { Api } from "../api/types";
import { useResource } from "../api/useResource";

export type Index = Api["SearchStatus"];

/** How far the indexes are: asked often while they work, and seldom otherwise. */
export function useIndex(): [Index | undefined, () => void] {
  const [version, refresh] = useReducer((times: number) => times + 1, 0);
  const index = useResource<Index>("search/status", version).data;
  const working =
    !!index?.waiting_for_text ||
    index?.meaning === "loading" ||
    (index?.meaning === "on" && index.waiting_for_meaning > 0);
  useEffect(() => {
    const timer = setInterval(refresh, working ? 1000 : 4000);
    return () => clearInterval(timer);
  }, [working]);
  return [index, refresh];
}

/** Changes when an answer may have: with each twentieth that is indexed, and at the end. */
export function edition(index: Index | undefined, waiting = 0): string {
  if (!index) return "";
  return waiting ? `${Math.floor((20 * waiting) / index.steps)} left` : `${index.steps} steps`;
}
