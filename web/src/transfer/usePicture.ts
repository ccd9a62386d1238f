import { useEffect, useState } from "react";
import { messageOf, requestFile } from "../api/request";
import type { Api } from "../api/types";
import { query, type Params } from "../model/route";

export const exported = (run: string, params: Params) =>
  requestFile(`runs/${run}/export${query(params)}`);

/** A diagram as the source of an image, or why there is none. Drawn again for a new `version`. */
export function usePicture(run: string, diagram: Api["Diagram"], version?: unknown) {
  const [shown, show] = useState<{ picture?: string; reason?: string }>({});
  useEffect(() => {
    exported(run, { format: "svg", diagram })
      .then((file) => file.text())
      .then(
        // As an image, an SVG can run and load nothing.
        (svg) => show({ picture: `data:image/svg+xml,${encodeURIComponent(svg)}` }),
        (problem: unknown) => show({ reason: messageOf(problem) }),
      );
  }, [run, diagram, version]);
  return shown;
}
