"""Gives us a last word however the process ends, without changing how it ends."""

import atexit
import contextlib
import functools
import multiprocessing
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any


def on_exit(at_exit: Callable[[], object], at_kill: Callable[[], object]) -> None:
    """`at_kill` is for the ends that skip `atexit`: SIGTERM, and a multiprocessing child's."""
    atexit.register(at_exit)

    def in_child(last_word: Callable[[], object]) -> None:
        multiprocessing.util.Finalize(None, last_word, exitpriority=-100)

    multiprocessing.util.register_after_fork(at_kill, in_child)
    if multiprocessing.parent_process():
        in_child(at_kill)
    if os.name == "posix":
        _DefaultAction(at_kill).install()


class _DefaultAction:
    """A SIGTERM handler that stands in for the default action, and passes for it.

    Installing it once is not enough. uvicorn puts back the default that it found and raises the
    signal again; its gunicorn worker resets the signal; and programs look at the earlier handler
    to decide whether to call it or to set their own. So `signal.signal` and `signal.getsignal`
    translate between this handler and SIG_DFL.
    """

    def __init__(self, last_word: Callable[[], object]) -> None:
        self._last_word = last_word
        self._set = signal.signal
        self._get: Callable[[int], Any] = signal.getsignal
        self._dying = False
        self._forking = threading.local()

    def __call__(self, number: int, frame: FrameType | None) -> None:
        # If it is not the handler, another one is passing the signal on: that one decides.
        if self._dying or self._get(number) is not self:
            return
        self._dying = True
        try:
            self._last_word()
        finally:
            self._set(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)

    def install(self) -> None:
        @functools.wraps(self._set)
        def set_handler(signalnum: Any, handler: Any) -> Any:
            if signalnum == signal.SIGTERM and handler == signal.SIG_DFL:
                handler = self._default()
            return self._hidden(self._set(signalnum, handler))

        @functools.wraps(self._get)
        def get_handler(signalnum: Any) -> Any:
            return self._hidden(self._get(signalnum))

        signal.signal = set_handler
        signal.getsignal = get_handler
        self._arm()
        # Python forgets a handled signal that reaches a child just after the fork, and then
        # `process.start(); process.terminate()` would leave it running. A blocked one waits.
        os.register_at_fork(
            before=self._block, after_in_parent=self._unblock, after_in_child=self._in_child
        )

    def _default(self) -> Any:
        # A container's first process does not die of SIGTERM unless it handles it.
        return signal.SIG_DFL if os.getpid() == 1 else self

    def _hidden(self, handler: Any) -> Any:
        return signal.SIG_DFL if handler is self else handler

    def _arm(self) -> None:
        if self._get(signal.SIGTERM) == signal.SIG_DFL:
            with contextlib.suppress(ValueError):  # Only the main thread may set a handler.
                self._set(signal.SIGTERM, self._default())

    def _block(self) -> None:
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        self._forking.unblock = signal.SIGTERM not in blocked

    def _unblock(self) -> None:
        if getattr(self._forking, "unblock", False):
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def _in_child(self) -> None:
        self._dying = False
        self._arm()
        self._unblock()
