"""How long the scripted model and the tools take: an instant, or long enough to be watched."""

import time

_SLOWDOWN = 7
watched = False


def wait(seconds: float) -> None:
    time.sleep(seconds * _SLOWDOWN if watched else seconds)
