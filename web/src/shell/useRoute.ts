import { useMemo, useSyncExternalStore } from "react";
import { href, parse, type Params, type Route } from "../model/route";

function subscribe(changed: () => void) {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

export function useRoute(): Route {
  const fragment = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parse(fragment), [fragment]);
}

/** Changes the view in place: Back leaves the view rather than undoing each click. */
export function setParams(changes: Params) {
  const { path, params } = parse(location.hash);
  history.replaceState(null, "", href(path, { ...params, ...changes }));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
