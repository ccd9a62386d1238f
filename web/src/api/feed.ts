/** The change feed, which resumes where it was when it reconnects. */
import { query, type Params } from "../model/route";
import { keepOpen } from "./socket";
import type { Api } from "./types";

export interface Listener {
  message: (message: Api["FeedMessage"]) => void;
  dropped: () => void;
}

/** Returns the function that stops it. */
export function follow(base: string, params: Params, listener: Listener): () => void {
  let cursor = params.cursor;
  function receive(text: string) {
    const message = JSON.parse(text) as Api["FeedMessage"];
    cursor = message.cursor;
    listener.message(message);
  }
  const path = () => `ws/thoughts${query({ ...params, cursor })}`;
  return keepOpen(base, path, receive, listener.dropped);
}
