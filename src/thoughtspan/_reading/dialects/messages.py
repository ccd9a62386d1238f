"""Gives a message, as OpenAI or LangChain would write it, the shape of the GenAI conventions."""

from typing import Any

from thoughtspan._reading import content
from thoughtspan._reading.dialects.draft import as_object, first_text, structured

Message = dict[str, Any]

_ROLES = {"human": "user", "ai": "assistant", "aimessagechunk": "assistant", "model": "assistant"}


def fields_of(message: Any) -> dict[str, Any] | None:
    """Without what LangChain wraps around them. None if it is no message."""
    match message:
        case [str(role), str(text)]:
            return {"role": role, "content": text}
        case {"lc": _, "id": [*_, str(kind)], "kwargs": {"content": _} as fields}:
            return {"type": kind.removesuffix("Message"), **fields}
        case {"type": str(kind), "data": {"content": _} as fields}:
            return {"type": kind, **fields}
        case {"role": str()} | {"type": str(), "content": _}:
            return dict(message)
    return None


def standard(fields: dict[str, Any], role: str = "user") -> Message:
    if "parts" in fields:
        return fields
    role = first_text(fields.get("role"), fields.get("type"), role).lower()
    said = fields.get("content")
    if role in ("tool", "function"):
        answer = {"type": "tool_call_response", "id": fields.get("tool_call_id"), "response": said}
        role, parts = "tool", [known(answer)]
    else:
        blocks = said if isinstance(said, list) else [said]
        parts = [_part(block) for block in blocks if block not in (None, "")]
    if calls := content.objects(content.load(fields.get("tool_calls"))):
        # LangChain repeats Anthropic's blocks in this list.
        parts = [part for part in parts if part.get("type") != "tool_call"] + [*map(call, calls)]
    rest = {key: first_text(fields.get(key)) or None for key in ("name", "finish_reason")}
    return known({"role": _ROLES.get(role, role), "parts": parts, **rest})


def all_of(value: Any) -> list[Message]:
    """Empty unless it is a list of nothing but messages."""
    found = [fields_of(each) for each in value] if isinstance(value, list) else []
    return [] if None in found else [standard(fields) for fields in found if fields]


def call(fields: dict[str, Any]) -> dict[str, Any]:
    fields = fields | as_object(fields.get("function"))
    given = next((fields[key] for key in ("arguments", "args", "input") if key in fields), None)
    named = {"id": fields.get("id"), "name": fields.get("name")}
    return known({"type": "tool_call", **named, "arguments": structured(given)})


def known(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _part(block: Any) -> dict[str, Any]:
    match block:
        case {"type": "text" | "input_text" | "output_text", "text": text}:
            return {"type": "text", "content": text}
        case (
            {"type": "thinking", "thinking": text}
            | {"type": "reasoning", "reasoning": text}
            | {"type": "reasoning", "text": text}
        ):
            return {"type": "reasoning", "content": text}
        case {"type": "tool_use"}:
            return call(block)
        case {"type": str()}:
            return dict(block)
    return {"type": "text", "content": content.plain(block)}
