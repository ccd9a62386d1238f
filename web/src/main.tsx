import "./styles/base.css";
import { createRoot } from "react-dom/client";
import { recorded } from "./api/recorded";
import { runHref } from "./model/route";
import { App } from "./shell/App";

const [only, ...others] = recorded?.runs ?? [];
if (only && !others.length && !location.hash) history.replaceState(null, "", runHref(only));

createRoot(document.getElementById("page") as HTMLElement).render(<App />);
