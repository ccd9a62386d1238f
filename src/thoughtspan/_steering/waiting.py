"""Runs the gate's logic, which is written once as a generator, in a thread or on an event loop."""

import asyncio
import contextlib
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

_T = TypeVar("_T")
# It yields to wait: until its session rings, or for a moment.
Waits = Generator[None, None, _T]
_MOMENT = 0.25


def wait_for(work: Waits[_T], bells: set[Callable[[], object]]) -> _T:
    bell = threading.Event()
    bells.add(bell.set)
    try:
        next(work)
        with _thread_made_up_for():
            while True:
                bell.wait(_MOMENT)
                bell.clear()
                next(work)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    finally:
        bells.discard(bell.set)
        work.close()


@contextlib.contextmanager
def _thread_made_up_for() -> Iterator[None]:
    """An event loop runs all sync nodes and tools in one small pool, which waits would use up.

    The pool has no public way to be told that a thread is blocked.
    """
    pool = _event_loops_pool()
    if not (hasattr(pool, "_max_workers") and hasattr(pool, "_idle_semaphore")):
        yield
        return
    with pool._shutdown_lock:
        pool._max_workers += 1
    try:
        # Python 3.11 counts busy threads as idle, and would then start no new one.
        while pool._idle_semaphore.acquire(blocking=False):
            pass
        with contextlib.suppress(RuntimeError):  # It is shutting down.
            pool.submit(int)
        yield
    finally:
        with pool._shutdown_lock:
            pool._max_workers -= 1


def _event_loops_pool() -> Any:
    """Any other pool's size is the user's choice."""
    is_default = threading.current_thread().name.startswith("asyncio_")
    for frame, _ in traceback.walk_stack(None):
        is_default |= frame.f_code.co_qualname == "run_in_executor.<locals>.wrapper"  # LangChain's.
        in_pool = frame.f_globals.get("__name__") == "concurrent.futures.thread"
        if is_default and in_pool and (reference := frame.f_locals.get("executor_reference")):
            return reference()
    return None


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
