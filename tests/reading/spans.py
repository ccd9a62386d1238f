"""Small hand-made spans for the reading tests."""

import json

from thoughtspan._model import names
from thoughtspan._model.run import Span

TRACE = "0af7651916cd43dd8448eb211c80319c"
MS = 1_000_000
EPOCH = 1_750_000_000_000 * MS


def sid(number):
    return f"{number:016x}"


def span(number, parent=None, name="GET", attributes=(), *, at=None, trace=TRACE, **fields):
    """`at` is the start and end in milliseconds; by default spans start in the order of their numbers."""
    start, end = at or (number, number + 1)
    parent_id = None if parent is None else sid(parent)
    times = EPOCH + start * MS, EPOCH + end * MS
    return Span(trace, sid(number), parent_id, name, *times, dict(attributes), **fields)


def step(number, parent=None, name="step work", type="step", attributes=(), **fields):
    own = {names.TYPE: type}
    if (operation := name.split()[0]) not in ("step", "turn"):
        own[names.OPERATION] = operation
    return span(number, parent, name, own | dict(attributes), **fields)


def usage(input_tokens, output_tokens):
    return {names.INPUT_TOKENS: input_tokens, names.OUTPUT_TOKENS: output_tokens}


def message(role, *parts):
    """One message as an attribute's value. A part given as a string is text."""
    parts = [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]
    return json.dumps([{"role": role, "parts": parts}], ensure_ascii=False)
