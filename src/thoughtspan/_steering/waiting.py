"""Runs the gate's logic, which is written once as a generator, in a thread or on an event loop."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import Callable, Generator
from typing import TypeVar

_T = TypeVar("_T")
# It yields to wait: until its session rings, or for a moment.
Waits = Generator[None, None, _T]
_MOMENT = 0.25


def wait_for(work: Waits[_T], bells: set[Callable[[], object]]) -> _T:
    bell = threading.Event()
    bells.add(bell.set)
    try:
        while True:
            next(work)
            bell.wait(_MOMENT)
            bell.clear()
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    finally:
        bells.discard(bell.set)
        work.close()


async def await_for(work: Waits[_T], bells: set[Callable[[], object]]) -> _T:
    bell, loop = asyncio.Event(), asyncio.get_running_loop()

    def ring() -> None:
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(bell.set)

    bells.add(ring)
    try:
        while True:
            next(work)
            timer = loop.call_later(_MOMENT, bell.set)
            await bell.wait()
            timer.cancel()
            bell.clear()
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    finally:
        bells.discard(ring)
        work.close()


def would_block_event_loop() -> bool:
    """Whether this thread runs one. A notebook's is there to be blocked by its cells."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return not (
        "ipykernel" in sys.modules and threading.current_thread() is threading.main_thread()
    )


def is_interrupted() -> bool:
    """Whether Ctrl-C is on its way up the main thread, where a pool may be waiting for ours."""
    handled = sys._current_exceptions().get(threading.main_thread().ident or 0)
    error = handled[1] if isinstance(handled, tuple) else handled  # A tuple before Python 3.12.
    return isinstance(error, KeyboardInterrupt)
