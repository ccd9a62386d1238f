"""JSON values as Python source. All recorded text in a test passes through here."""

import math
import re
from typing import Any

WIDTH = 88
MAX_NESTING = 50  # Python's own parser gives up at 200.
_INDENT = "    "
_PIECE = 64
_PIECES = re.compile(rf"[^\n]{{0,{_PIECE}}}(?:\n|\Z)|[^\n]{{0,{_PIECE}}} |[^\n]{{{_PIECE}}}")


def literal(value: Any, depth: int = 0, taken: int = 0) -> str:
    """For a line that is indented `depth` times, and has `taken` other characters."""
    flat = _flat(value, depth)
    if len(_INDENT) * depth + taken + len(flat) <= WIDTH:
        return flat
    if isinstance(value, dict) and value:
        keys = [f"{_flat(key, depth)}: " for key in value]
        lines = [
            f"{key}{literal(item, depth + 1, len(key) + 1)},"
            for key, item in zip(keys, value.values(), strict=True)
        ]
    elif isinstance(value, list) and value:
        lines = [f"{literal(item, depth + 1, 1)}," for item in value]
    elif isinstance(value, str) and len(value) > _PIECE:
        lines = [_text(piece) for piece in _PIECES.findall(value) if piece]
    else:
        return flat
    opening, closing = "()" if isinstance(value, str) else (flat[0], flat[-1])
    inner = "".join(f"{_INDENT * (depth + 1)}{line}\n" for line in lines)
    return f"{opening}\n{inner}{_INDENT * depth}{closing}"


def _flat(value: Any, depth: int) -> str:
    if depth > MAX_NESTING:
        raise ValueError(f"a recorded value is nested more than {MAX_NESTING} deep")
    if isinstance(value, dict):
        pairs = (f"{_flat(key, depth)}: {_flat(item, depth + 1)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_flat(item, depth + 1) for item in value)}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value) if value is None or isinstance(value, int | float) else _text(str(value))


def _text(text: str) -> str:
    """`repr` escapes all that does not print, such as the marks that reorder a line."""
    quoted = repr(text)
    return quoted if '"' in text else f'"{quoted[1:-1]}"'
