"""Makes anyone's text safe to encode, or to show."""

import re

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_JOINERS = "\u200c\u200d"  # Invisible, but part of Persian words and of emoji.


def encodable(text: str) -> str:
    """UTF-8 cannot hold half of a surrogate pair, though JSON and Python can."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Controls and the marks that reorder text become escapes, such as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)
