import { useEffect, useRef } from "react";

/**
 * A new selection may remove the very button that made it. The keyboard then goes on from the
 * details, or from the view if they have closed, and not from the top of the page.
 */
export function useKeptFocus(selected: string | undefined) {
  const before = useRef(selected);
  useEffect(() => {
    if (before.current === selected) return;
    before.current = selected;
    if (document.activeElement !== document.body) return;
    const next = selected ? ".details" : ".view [tabindex='0']";
    document.querySelector<HTMLElement>(next)?.focus({ preventScroll: true });
  }, [selected]);
}
