import { useContext, useState } from "react";
import { doubtSession, messageOf, request } from "../api/request";
import { LinkProblem } from "../steering/Unlock";
import { Problem } from "./controls";
import { Frame } from "./Frame";

export function SignIn() {
  const [token, setToken] = useState("");
  const [error, setError] = useState("");
  const refused = useContext(LinkProblem);
  function submit() {
    request("session", "POST", { token: token.trim() }).then(doubtSession, (problem: unknown) =>
      setError(messageOf(problem)),
    );
  }
  return (
    <Frame title="Sign in">
      <main className="notice">
        <h1>Sign in</h1>
        <p>This viewer needs a token with the role read or operate.</p>
        <form
          className="toolbar"
          onSubmit={(event) => {
            event.preventDefault();
            submit();
          }}
        >
          <input
            type="password"
            aria-label="Token"
            placeholder="Token"
            required
            autoFocus
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
          <button className="button primary">Sign in</button>
        </form>
        <Problem>{error || refused}</Problem>
      </main>
    </Frame>
  );
}
