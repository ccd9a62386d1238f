"""What a viewer holds in memory for steering. All that must survive a restart is in the store."""

import asyncio
import contextlib
import time

from thoughtspan._model.steering import Finding


def now() -> float:
    return round(time.time() * 1000, 3)


class State:
    def __init__(self) -> None:
        self.started = now()
        # Apart from the feed's, or each span would have every waiting agent look at the store.
        self.changed = asyncio.Event()
        # By run: until when they are good, on the monotonic clock.
        self.findings: dict[str, tuple[float, list[Finding]]] = {}

    def wake(self) -> None:
        changed, self.changed = self.changed, asyncio.Event()
        changed.set()


async def until_set(event: asyncio.Event, deadline: float) -> None:
    """Or until that time on the monotonic clock."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), max(deadline - time.monotonic(), 0))
