"""What the steps of one run share."""

import hashlib
import json
import os
import threading
import time
from typing import Any

from opentelemetry.trace import Tracer

from thoughtspan._model import names
from thoughtspan._model.vocabulary import Content
from thoughtspan._recording.history import History
from thoughtspan._recording.metrics import Metrics
from thoughtspan._recording.rendering import Renderer
from thoughtspan._recording.views import view


class Run:
    def __init__(
        self, tracer: Tracer, render: Renderer, content: Content, metrics: Metrics | None
    ) -> None:
        self.tracer = tracer
        self.is_watched = True  # False if neither its spans nor its metrics go anywhere.
        self.metrics = metrics
        self.render = render
        self.content = content
        self.history = History(render, whole=content is Content.FULL)
        # Re-entrant: the garbage collector can close a stream, and so end a step, at any point.
        self.lock = threading.RLock()
        self.conversation: str | None = None
        self.attributes: dict[str, Any] = {}
        self.ended = False
        self.steering: Any = None  # Its session, if it has passed a gate.
        self.steps = 0
        self.failed_steps = 0
        self._sums: dict[str, float] = {}
        # By fingerprint: how many calls have succeeded, and the hash of the last one's result.
        self.successes: dict[str, tuple[int, int]] = {}
        self._latest_start = 0
        # Random, so that a fingerprint cannot be matched against guessed arguments.
        self._key = os.urandom(16)

    def next_step(self, since: int | None) -> tuple[int, int]:
        """An index and a start time, in the same order as every other step's."""
        with self.lock:
            self.steps += 1
            self._latest_start = max(since or time.time_ns(), self._latest_start + 1)
            return self.steps - 1, self._latest_start

    def fingerprint(self, name: str, arguments: Any) -> str:
        return fingerprint(name, arguments, self._key, self.render, 8)

    def add(self, total: str, amount: float) -> None:
        with self.lock:
            self._sums[total] = self._sums.get(total, 0) + amount

    def totals(self) -> dict[str, Any]:
        return {
            names.RUN_STEPS: self.steps,
            names.RUN_FAILED_STEPS: self.failed_steps,
            **self._sums,
        }


def fingerprint(name: str, arguments: Any, key: bytes, render: Renderer, size: int) -> str:
    try:
        canonical = _canonical([name, arguments])
    except Exception:  # A cycle, or keys that do not sort.
        canonical = name + render.json(arguments)
    data = canonical.encode(errors="surrogatepass")
    return hashlib.blake2b(data, key=key, digest_size=size).hexdigest()


def _comparable(value: Any) -> Any:
    if isinstance(value, bytes | bytearray):
        return hashlib.blake2b(value).hexdigest()
    shown = view.dispatch(type(value))(value)
    # Two objects that we cannot see into are equal only if they are one.
    return f"{shown}{id(value)}" if isinstance(shown, str) and shown.startswith("<") else shown


_canonical = json.JSONEncoder(sort_keys=True, default=_comparable).encode
