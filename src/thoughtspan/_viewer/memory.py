"""Keeps a viewer small that is left running all day."""

import asyncio
import contextlib
import ctypes
import gc
import time

_LOOK_SECONDS = 10
_QUIET_SHARE = 0.05  # Of one core.


async def give_back_when_quiet() -> None:
    """A run's tree is full of cycles, and a process that allocates nothing never collects them."""
    gc.freeze()  # The libraries stay for good, so no collection need look at them again.
    while True:
        before = time.process_time()
        await asyncio.sleep(_LOOK_SECONDS)
        if time.process_time() - before < _LOOK_SECONDS * _QUIET_SHARE:
            gc.collect()
            with contextlib.suppress(AttributeError, OSError, TypeError):  # Only glibc has it.
                ctypes.CDLL(None).malloc_trim(0)
