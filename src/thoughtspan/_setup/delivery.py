"""Sends what is still queued, by a deadline: on a flush, and when the process ends.

`init()` loads this before it has checked the variables, so OpenTelemetry is imported late.
"""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from thoughtspan._recording.guard import guarded
from thoughtspan._setup import live

if TYPE_CHECKING:
    from thoughtspan._recording.live import LiveChannel
    from thoughtspan._setup.providers import OwnedProvider

# Two, when a program under `thoughtspan run` calls init().
owned: list[OwnedProvider] = []
_watching_exits = False


def flush(deadline: float) -> bool:
    for ours in _ours():
        ours.begin_flush()
    others = [_aside(other.force_flush, deadline) for other in _others()]
    results = [ours.flush(deadline) for ours in _ours()]
    return all(results + [result() for result in others])


def watch_exits(end_open_runs: Callable[[], object]) -> None:
    """For when something of ours has spans to send: a provider, or the live channel."""
    global _watching_exits
    from thoughtspan._setup import exits

    if not _watching_exits:
        _watching_exits = True
        exits.on_exit(
            functools.partial(_at_exit, end_open_runs), functools.partial(_at_kill, end_open_runs)
        )


def _ours() -> list[OwnedProvider | LiveChannel]:
    return [*owned, *live.channels]


def _others() -> list[Any]:
    """What can be flushed but is not ours."""
    from opentelemetry import metrics, trace

    others: list[Any] = [processor for provider in owned for processor in provider.added]
    tracers, meters = trace.get_tracer_provider(), metrics.get_meter_provider()
    idle = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    if tracers not in owned and not isinstance(tracers, idle):
        others.append(tracers if hasattr(tracers, "force_flush") else _Unflushable)
    if hasattr(meters, "force_flush") and all(meters is not each.meters for each in owned):
        others.append(meters)
    return others


class _Unflushable:
    @staticmethod
    def force_flush(timeout_millis: int) -> bool:
        return False


def _aside(function: Callable[[int], object], deadline: float) -> Callable[[], bool]:
    """Start a call that may ignore its timeout. The result waits for it until the deadline."""
    from thoughtspan._recording.export_worker import left

    succeeded = threading.Event()

    def call() -> None:
        try:
            if function(int(left(deadline) * 1000)) is not False:
                succeeded.set()
        except Exception:  # The SDK's meter provider reports a failed flush this way.
            return

    thread = threading.Thread(target=call, name="thoughtspan-flush", daemon=True)
    thread.start()

    def result() -> bool:
        thread.join(left(deadline))
        return succeeded.is_set()

    return result


def _close(deadline: float) -> None:
    for ours in _ours():
        ours.begin_flush()
    for ours in _ours():
        ours.close(deadline)


@guarded
def _at_exit(end_open_runs: Callable[[], object]) -> None:
    from thoughtspan._recording.export_worker import EXIT_SECONDS

    deadline = time.monotonic() + EXIT_SECONDS
    end_open_runs()
    _close(deadline)
    for provider in owned:
        provider.shutdown()  # For the processors that the program added.


@guarded
def _at_kill(end_open_runs: Callable[[], object]) -> None:
    from thoughtspan._recording.export_worker import EXIT_SECONDS

    deadline = time.monotonic() + EXIT_SECONDS
    # In another thread, because a signal may have caught this one holding a lock that it needs.
    _aside(lambda _: end_open_runs(), deadline - EXIT_SECONDS / 2)()
    others = [_aside(other.force_flush, deadline) for other in _others()]
    _close(deadline)
    for result in others:
        result()
