"""What the steps of one run share."""

import hashlib
import json
import os
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from opentelemetry.trace import Tracer

from thoughtspan._model import names
from thoughtspan._model.vocabulary import Content
from thoughtspan._recording.history import History
from thoughtspan._recording.metrics import Metrics
from thoughtspan._recording.rendering import Renderer
from thoughtspan._recording.views import placeholder, view

_MAX_COMPARED = 10_000  # Values in one call's arguments.
_runs: "weakref.WeakSet[Run]" = weakref.WeakSet()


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
        self._opaque: dict[int, tuple[weakref.ref[Any], str]] = {}
        _runs.add(self)

    def next_step(self, since: int | None) -> tuple[int, int]:
        """An index and a start time, in the same order as every other step's."""
        with self.lock:
            self.steps += 1
            self._latest_start = max(since or time.time_ns(), self._latest_start + 1)
            return self.steps - 1, self._latest_start

    def fingerprint(self, name: str, arguments: Any) -> str:
        try:
            plain = self._plain(arguments, iter(range(_MAX_COMPARED)))
        except Exception:  # Too many values, a cycle or a broken object: equal to no other call.
            return os.urandom(8).hex()
        return fingerprint(name, plain, self._key, self.render, 8)

    def _plain(self, value: Any, room: Iterator[int]) -> Any:
        """A copy in built-in types, which raises once `room` is used up."""
        next(room)
        kind = type(value)
        if value is None or issubclass(kind, (str, int, float, bytes, bytearray)):
            return value
        if issubclass(kind, dict):
            return {key: self._plain(each, room) for key, each in dict.items(value)}
        for sequence in (list, tuple):
            if issubclass(kind, sequence):
                return [self._plain(each, room) for each in sequence.__iter__(value)]
        if (shown := view.dispatch(kind)(value)) != placeholder(value):
            return self._plain(shown, room)
        return self._identity(value)

    def _identity(self, opaque: object) -> str:
        """An id alone will not do: the next object often gets the address of the last."""
        if not type(opaque).__weakrefoffset__:
            return f"{placeholder(opaque)}{id(opaque)}"
        known = self._opaque.get(id(opaque))
        if known is None or known[0]() is not opaque:
            known = self._opaque[id(opaque)] = weakref.ref(opaque), os.urandom(8).hex()
        return known[1]

    def add(self, total: str, amount: float) -> None:
        with self.lock:
            self._sums[total] = self._sums.get(total, 0) + amount

    def totals(self) -> dict[str, Any]:
        return {
            names.RUN_STEPS: self.steps,
            names.RUN_FAILED_STEPS: self.failed_steps,
            **self._sums,
        }


def _after_fork() -> None:
    """The thread that held a run's lock is not in the child, to release it."""
    for run in _runs:
        run.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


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
