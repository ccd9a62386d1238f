import { useEffect, useEffectEvent, useState } from "react";

/** Takes the files that are dropped on the window. Returns whether some are held over it. */
export function useDrop(take: ((files: File[]) => void) | undefined): boolean {
  // Each element that the pointer crosses is entered before the last is left.
  const [entered, setEntered] = useState(0);
  const handle = useEffectEvent((event: DragEvent) => {
    if (!take || !event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "dragenter") setEntered((old) => old + 1);
    if (event.type === "dragleave") setEntered((old) => Math.max(old - 1, 0));
    if (event.type === "drop") {
      setEntered(0);
      take([...event.dataTransfer.files]);
    }
  });
  useEffect(() => {
    const over = new AbortController();
    for (const type of ["dragenter", "dragover", "dragleave", "drop"] as const)
      addEventListener(type, (event) => handle(event), { signal: over.signal });
    return () => over.abort();
  }, []);
  return entered > 0;
}
