import { createContext } from "react";
import type { Api } from "../api/types";

export const Session = createContext<Api["Session"] | undefined>(undefined);
