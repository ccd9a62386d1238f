"""A network between browser and viewer that a test can cut."""

import contextlib
import socket
import threading


class Relay(contextlib.AbstractContextManager):
    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets, self._up, self._lock = [], True, threading.Lock()
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.socket()
                with self._lock:
                    if not self._up or far.connect_ex(("127.0.0.1", port)):
                        near.close()
                        far.close()
                        continue
                    self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_copy, args=ends, daemon=True).start()

    def cut(self):
        with self._lock:
            self._up = False
            while self._sockets:
                _close(self._sockets.pop())

    def mend(self):
        self._up = True

    def __exit__(self, *error):
        self.cut()
        _close(self._listener)


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _close(connection):
    # Closing alone would not wake the thread that waits on it.
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
