"""The background thread behind each exporter, so that no caller waits on the network."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable
from queue import Empty, SimpleQueue

from opentelemetry.instrumentation.utils import suppress_instrumentation

from thoughtspan._recording.guard import guarded

# With the interpreter's own teardown, this stays under the promised two seconds.
EXIT_SECONDS = 1.5


def left(deadline: float) -> float:
    """Seconds until a `time.monotonic()` deadline, in the range that a lock accepts."""
    return min(max(deadline - time.monotonic(), 0.0), threading.TIMEOUT_MAX / 2)


def at_fork(**methods: Callable[[], object]) -> None:
    """`os.register_at_fork` for bound methods, without keeping their object alive."""

    def weakly(method: Callable[[], object]) -> Callable[[], object]:
        reference = weakref.WeakMethod(method)
        return guarded(lambda: (alive := reference()) and alive())

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**{when: weakly(method) for when, method in methods.items()})


class Worker:
    """Calls `work` at an interval and on request. After a fork, `start` it again.

    The thread is started early because Python 3.12 starts none at exit. Requests use
    SimpleQueue because it alone may be used from a signal handler or a finalizer.
    """

    def __init__(self, name: str, interval: float, work: Callable[[], None]) -> None:
        self._name = name
        self._interval = min(interval, threading.TIMEOUT_MAX / 2)
        self._work = guarded(work)
        self._requests: SimpleQueue[SimpleQueue[bool] | None] = SimpleQueue()
        self.stopped = False

    def start(self) -> None:
        self._requests = SimpleQueue()
        if not self.stopped:
            threading.Thread(target=self._loop, name=self._name, daemon=True).start()

    def wake(self) -> None:
        self._requests.put(None)

    def wait(self, deadline: float) -> bool:
        """Whether a round of work that began after this call ended by the deadline."""
        reply: SimpleQueue[bool] = SimpleQueue()
        self._requests.put(reply)
        try:
            return reply.get(timeout=0 if self.stopped else left(deadline))
        except Empty:
            return False

    def stop(self) -> None:
        self.stopped = True
        self.wake()

    def _loop(self) -> None:
        # Or an instrumented HTTP client would trace each export, for ever.
        with suppress_instrumentation():
            while not self.stopped:
                requests = []
                with contextlib.suppress(Empty):
                    requests.append(self._requests.get(timeout=self._interval))
                    while True:
                        requests.append(self._requests.get_nowait())
                if not self.stopped:
                    self._work()
                for reply in filter(None, requests):
                    reply.put(True)
