import "./styles/base.css";
import { createRoot } from "react-dom/client";
import { App } from "./shell/App";

createRoot(document.getElementById("page") as HTMLElement).render(<App />);
