/** A WebSocket that reconnects. */

// Three of the server's heartbeats. A sleeping laptop or a dead proxy closes nothing.
const SILENCE = 15_000;

/** `path` is asked again for each attempt. Returns the function that stops it. */
export function keepOpen(
  base: string,
  path: () => string,
  receive: (text: string) => void,
  dropped: () => void,
): () => void {
  let failures = 0;
  let socket: WebSocket;
  let timer: ReturnType<typeof setTimeout>;

  function after(ms: number, action: () => void) {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  }

  function connect() {
    socket = new WebSocket(new URL(path(), base).href.replace(/^http/, "ws"));
    socket.onclose = retry;
    socket.onmessage = (event: MessageEvent<string>) => {
      failures = 0;
      after(SILENCE, retry);
      receive(event.data);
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
    dropped();
  }

  connect();
  return stop;
}
