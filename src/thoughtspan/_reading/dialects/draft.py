"""A span in the middle of its translation."""

import json
import re
from collections import defaultdict
from typing import Any

from thoughtspan._model import names
from thoughtspan._model.run import Span
from thoughtspan._model.text import encodable
from thoughtspan._reading import content

_NUMBERED = re.compile(r"([0-9]{1,9})\.(.+)", re.DOTALL)


class Draft:
    def __init__(self, span: Span) -> None:
        self.span, self.name = span, span.name
        self.attributes: dict[str, Any] = dict(span.attributes)
        # The first word of the step's name and the rest of it, as far as they are known.
        self.operation, self.subject = self.text(names.OPERATION), ""
        self.is_wrapper = False
        self.offers_tools = False
        self.error_message = ""

    @property
    def is_call(self) -> bool:
        return self.operation in content.MODEL_CALLS

    def text(self, *choices: str) -> str:
        """The first of these attributes that has any."""
        return first_text(*map(self.attributes.get, choices))

    def value(self, name: str) -> Any:
        """Loaded, if it is a JSON object or list."""
        return structured(self.attributes.get(name))

    def put(self, name: str, value: Any) -> None:
        """Unless it is unknown, or the span has stated it by this name."""
        if value is not None and value != "":
            self.attributes.setdefault(name, encodable(value) if isinstance(value, str) else value)

    def put_json(self, name: str, value: Any) -> None:
        if value is not None:
            is_text = isinstance(value, str)
            self.put(
                name, json.dumps(value, ensure_ascii=False) if is_text else content.plain(value)
            )

    def rename(self, table: dict[str, str]) -> None:
        for old, new in table.items():
            if old in self.attributes and new not in self.attributes:
                self.attributes[new] = self.attributes.pop(old)


def first_text(*values: Any) -> str:
    return next((value for value in values if value and isinstance(value, str)), "")


def structured(value: Any) -> Any:
    loaded = content.load(value)
    return loaded if isinstance(loaded, dict | list) else value


def as_object(value: Any) -> dict[str, Any]:
    return loaded if isinstance(loaded := content.load(value), dict) else {}


def take_numbered(flat: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Removes the keys `prefix.0.a`, `prefix.1.a` and so on, and gives the list that they spell."""
    items: dict[int, dict[str, Any]] = defaultdict(dict)
    for key in [key for key in flat if key.startswith(f"{prefix}.")]:
        if found := _NUMBERED.fullmatch(key, len(prefix) + 1):
            items[int(found[1])][found[2]] = flat.pop(key)
    return [items[number] for number in sorted(items)]
