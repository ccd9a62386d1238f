"""Where a tool, node or decorated function is defined."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from thoughtspan._model import names


def definition(function: Any) -> Any:
    """The plain function behind decorators, partials, bound methods and callable objects."""
    for _ in range(16):
        if isinstance(function, functools.partial) and not hasattr(function, "__wrapped__"):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif inspect.isfunction(function):
            return function
        elif callable(function) and inspect.isfunction(type(function).__call__):
            function = type(function).__call__
        else:
            break
    return None


def location(function: Any, safe: Callable[[str], str]) -> dict[str, Any]:
    if (found := definition(function)) is None:
        return {}
    return {
        names.CODE_FILE: safe(found.__code__.co_filename),
        names.CODE_LINE: found.__code__.co_firstlineno,
        names.CODE_FUNCTION: safe(f"{found.__module__}.{found.__qualname__}"),
    }
