import { useEffect, useState } from "react";
import { recorded } from "../api/recorded";
import { doubtSession, messageOf, request } from "../api/request";
import { setParams, useRoute } from "../shell/useRoute";

/** Trades a link's token for a cookie, and takes it out of the address. Returns why that failed. */
export function useLinkToken(): string {
  const { token, name } = useRoute().params;
  const [error, setError] = useState("");
  useEffect(() => {
    if (!token) return;
    setParams({ token: "", name: "" });
    if (recorded) return;
    request("session", "POST", { token, name }).then(
      () => {
        setError("");
        doubtSession();
      },
      (problem: unknown) => setError(`The link's token was refused. ${messageOf(problem)}`),
    );
  }, [token, name]);
  return error;
}
