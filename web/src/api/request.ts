/** Every HTTP request of the page. Addresses are relative, so a proxy may add a prefix. */
import type { Api } from "./types";

/** Tells the page to ask again who is signed in. */
export const doubts = new EventTarget();
export const doubtSession = () => doubts.dispatchEvent(new Event("session"));

export async function request<T>(path: string, method = "GET", body?: object): Promise<T> {
  const json = body && {
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(`api/${path}`, { method, ...json }).catch(() => {
    throw new Error("The viewer does not answer. Is thoughtspan serve still running?");
  });
  if (response.ok) return (response.status === 204 ? null : await response.json()) as T;
  if (response.status === 401) doubtSession();
  const problem = (await response.json().catch(() => null)) as Api["Problem"] | null;
  const detail = typeof problem?.detail === "string" ? problem.detail : "";
  throw new Error(detail || `The viewer answered with status ${response.status}.`);
}

export const messageOf = (error: unknown) =>
  error instanceof Error ? error.message : String(error);
