import { setParams } from "../shell/useRoute";

/** Opens a step's details, or closes them for an empty id. */
export const select = (step: string) => setParams({ step });
