/** The change feed: one WebSocket that reconnects, and resumes where it was. */
import { query, type Params } from "../model/route";
import type { Api } from "./types";

export interface Listener {
  message: (message: Api["FeedMessage"]) => void;
  dropped: () => void;
}

// Three of the server's heartbeats. A sleeping laptop or a dead proxy closes nothing.
const SILENCE = 15_000;

/** Returns the function that stops it. */
export function follow(base: string, params: Params, listener: Listener): () => void {
  let cursor = params.cursor;
  let failures = 0;
  let socket: WebSocket;
  let timer: ReturnType<typeof setTimeout>;

  function after(ms: number, action: () => void) {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  }

  function connect() {
    const address = new URL(`ws/thoughts${query({ ...params, cursor })}`, base);
    socket = new WebSocket(address.href.replace(/^http/, "ws"));
    socket.onclose = retry;
    socket.onmessage = (event: MessageEvent<string>) => {
      const message = JSON.parse(event.data) as Api["FeedMessage"];
      [cursor, failures] = [message.cursor, 0];
      after(SILENCE, retry);
      listener.message(message);
    };
    after(SILENCE, retry);
  }

  function stop() {
    clearTimeout(timer);
    socket.onclose = socket.onmessage = null;
    socket.close();
  }

  function retry() {
    stop();
    after(Math.min(250 * 2 ** failures++, 4000), connect);
    listener.dropped();
  }

  connect();
  return stop;
}
