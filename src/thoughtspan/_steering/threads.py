"""The threads that a sync wait holds, and how to keep other runs from missing them.

These are its own, and that of each sync graph around it: a graph waits for its nodes and tools.
"""

import asyncio
import contextlib
import gc
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from thoughtspan._frameworks.langchain import internals

_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_looking = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_looking.acquire, after_in_parent=_looking.release, after_in_child=_looking.release
    )


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Python 3.11 can collect garbage in the midst of reading another thread's frame. If that
    lets the thread run on, the frame is freed under us, and the process crashes."""
    with _looking:
        was_on = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_on:
                gc.enable()


@_no_collection()
def _held(config: Mapping[str, Any]) -> dict[threading.Thread, list[FrameType]]:
    """Each with the calls that led to its graph or gate, innermost first."""
    found = {}
    if loops := internals.sync_loops(config):
        threads = {thread.ident: thread for thread in threading.enumerate()}
        for ident, top in sys._current_frames().items():
            for frame, _ in traceback.walk_stack(top):
                if ident in threads and internals.drives(frame, loops):
                    found[threads[ident]] = frame
    found[threading.current_thread()] = sys._getframe(1)
    return {
        thread: [each for each, _ in traceback.walk_stack(frame)] for thread, frame in found.items()
    }


def would_block_event_loop(config: Mapping[str, Any]) -> bool:
    """A notebook's is there to be blocked by its cells."""
    running = {
        thread
        for thread, frames in _held(config).items()
        if any(frame.f_code.co_flags & _ASYNC for frame in frames)
    }
    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop()
        running.add(threading.current_thread())
    return bool(running - ({threading.main_thread()} if "ipykernel" in sys.modules else set()))


@contextlib.contextmanager
def made_up_for(config: Mapping[str, Any]) -> Iterator[None]:
    """An event loop runs all its sync work in a small pool, which waits would use up."""
    with contextlib.ExitStack() as stack:
        for thread, frames in _held(config).items():
            if type(thread).__module__.startswith("anyio.") and hasattr(thread, "loop"):
                stack.enter_context(_one_more_token(thread.loop))
            elif (pool := _event_loops_pool(thread, frames)) is not None:
                stack.enter_context(_one_more_worker(pool))
        yield


@_no_collection()
def _event_loops_pool(thread: threading.Thread, frames: list[FrameType]) -> Any:
    """Any other pool's size is the user's choice."""
    is_default = thread.name.startswith("asyncio_")
    for frame in frames:
        is_default |= frame.f_code.co_qualname == "run_in_executor.<locals>.wrapper"  # LangChain's.
        in_pool = frame.f_globals.get("__name__") == "concurrent.futures.thread"
        if is_default and in_pool and (reference := frame.f_locals.get("executor_reference")):
            pool = reference()
            is_known = hasattr(pool, "_max_workers") and hasattr(pool, "_idle_semaphore")
            return pool if is_known else None
    return None


@contextlib.contextmanager
def _one_more_worker(pool: Any) -> Iterator[None]:
    """The pool has no public way to be told that a thread is blocked."""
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


@contextlib.contextmanager
def _one_more_token(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """For AnyIO's threads, in which Starlette and FastAPI run `def` handlers."""

    async def add(tokens: int) -> None:
        sys.modules["anyio.to_thread"].current_default_thread_limiter().total_tokens += tokens

    def send(tokens: int) -> None:
        if not loop.is_closed():
            asyncio.run_coroutine_threadsafe(add(tokens), loop)

    send(1)
    try:
        yield
    finally:
        send(-1)
