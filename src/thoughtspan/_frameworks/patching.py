"""Replaces attributes of a framework, and puts them back."""

import threading
from collections.abc import Callable
from typing import Any


class Patches:
    def __init__(self) -> None:
        self.applied: dict[tuple[Any, str], tuple[Any, Any]] = {}
        self._lock = threading.RLock()

    def apply(self, owner: Any, name: str, make: Callable[[Any], Any]) -> bool:
        """Once, however often it is asked for. False if `owner` itself has no such attribute."""
        with self._lock:
            if (original := getattr(owner, "__dict__", {}).get(name)) is None:
                return False
            if (owner, name) not in self.applied:
                self.applied[owner, name] = original, (patched := make(original))
                setattr(owner, name, patched)
            return True

    def undo(self) -> None:
        with self._lock:
            for (owner, name), (original, patched) in list(self.applied.items()):
                # One that another library has wrapped since must stay; it records nothing.
                if vars(owner).get(name) is patched:
                    setattr(owner, name, original)
                    del self.applied[owner, name]
