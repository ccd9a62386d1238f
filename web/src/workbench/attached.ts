import { createContext } from "react";

/** Whether the viewer has an agent that it can run. */
export const Attached = createContext(false);
