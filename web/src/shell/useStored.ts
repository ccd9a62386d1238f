import { useState } from "react";

/** A preference of this browser. It is no part of a link. */
export function useStored(name: string): [string, (value: string) => void] {
  const key = `thoughtspan.${name}`;
  const [value, setValue] = useState(() => attempt(() => localStorage.getItem(key)) ?? "");
  return [
    value,
    (chosen) => {
      setValue(chosen);
      attempt(() => localStorage.setItem(key, chosen));
    },
  ];
}

// A browser that blocks storage throws.
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
