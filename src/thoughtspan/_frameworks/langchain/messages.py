"""LangChain's messages, in the shape of the GenAI conventions."""

import operator
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from thoughtspan._recording.history import Dialect
from thoughtspan._recording.messages import Message, hashable, joined, text_message
from thoughtspan._recording.rendering import base64_size, inline_data
from thoughtspan._recording.views import view

Part = dict[str, Any]

_ROLES = {"human": "user", "ai": "assistant", "function": "tool"}
_REASONING = ("reasoning", "thinking", "reasoning_content")
# These repeat `tool_calls`, or hold nothing that a person could read.
_SKIPPED = (
    "tool_use",
    "tool_call",
    "tool_call_chunk",
    "function_call",
    "invalid_tool_call",
    "redacted_thinking",
)
_MODALITIES = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "audio": "audio",
    "input_audio": "audio",
    "video": "video",
    "file": "document",
    "input_file": "document",
    "document": "document",
    "media": "document",
}
_REACT_DECISION = re.compile(r"^[ \t]*(?:Action|Final Answer)[ \t\d]*:", re.MULTILINE)


def role(message: BaseMessage) -> str:
    kind = message.type.removesuffix("MessageChunk").lower()
    # Not `getattr`: Pydantic is slow to say that a field is missing.
    return str(message.__dict__.get("role") or _ROLES.get(kind, kind))


def convert(message: BaseMessage | str) -> Message:
    if isinstance(message, str):
        return text_message("user", message)
    content = message.content
    if type(content) is str:
        parts: list[Part] = [{"type": "text", "content": content}] if content else []
    else:
        parts = list(_content(content))
    if isinstance(message, ToolMessage):
        response = content if isinstance(content, str) else parts
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": response}]
    elif isinstance(message, AIMessage):
        extra = message.additional_kwargs
        if extra and not any(part["type"] == "reasoning" for part in parts):
            parts[:0] = _reasoning(extra.get("reasoning_content") or extra.get("reasoning"))
        calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        parts += [_call(call["id"], call["name"], call["args"]) for call in calls]
        if not calls and isinstance(call := extra.get("function_call"), dict):
            parts.append(_call(None, call.get("name"), call.get("arguments")))
    return {"role": role(message), "parts": parts, "name": message.name}


def key(message: BaseMessage | str) -> Hashable:
    """Leaves out the id and the name, which frameworks set after the model has replied."""
    if isinstance(message, str):
        return message
    content = message.content if isinstance(message.content, str) else hashable(message.content)
    if isinstance(message, AIMessage):
        calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        return "ai", content, *[(c["id"], c["name"], hashable(c["args"])) for c in calls]
    return role(message), content, getattr(message, "tool_call_id", None)


def _contents(prompt: Sequence[Any]) -> Sequence[Any]:
    return () if isinstance(prompt[0], str) else list(map(operator.attrgetter("content"), prompt))


DIALECT = Dialect(key, convert, _contents)


def texts(message: BaseMessage | str) -> Iterator[str]:
    content = message if isinstance(message, str) else message.content
    for block in [content] if isinstance(content, str) else content:
        text = block.get("text") if isinstance(block, dict) else block
        if isinstance(text, str):
            yield text


def result(message: ToolMessage) -> Any:
    """A tool's result, with any image in it reduced to its type and size."""
    return message.content if isinstance(message.content, str) else list(_content(message.content))


def split_thought(message: Message, *, expected: bool) -> Message:
    """A ReAct reply states its reasoning as text. The prompt often holds the "Thought:" label."""
    if len(message["parts"]) != 1 or message["parts"][0]["type"] != "text":
        return message
    text = message["parts"][0]["content"]
    if not (expected or text[:64].lstrip().startswith("Thought:")):
        return message
    if (decision := _REACT_DECISION.search(text)) is None:
        return message
    thought = text[: decision.start()].strip().removeprefix("Thought:").strip()
    rest = {"type": "text", "content": text[decision.start() :]}
    return {**message, "parts": [*_reasoning(thought), rest]}


def _call(call_id: Any, name: Any, arguments: Any) -> Part:
    return {"type": "tool_call", "id": call_id, "name": name or "", "arguments": arguments}


def _content(content: Any) -> Iterator[Part]:
    blocks: Any = [content] if isinstance(content, str) else content
    for block in blocks:
        kind = block.get("type") if isinstance(block, dict) else None
        text = block.get("text") if isinstance(block, dict) else block
        if kind in _REASONING:
            yield from _reasoning(block)
        elif isinstance(text, str):
            if text:
                yield {"type": "text", "content": text}
        elif isinstance(kind, str) and kind in _MODALITIES:
            yield _media(block, kind)
        elif kind not in _SKIPPED:
            yield {"type": "provider_block", "block": block}


def _reasoning(value: Any) -> list[Part]:
    """From a plain text, a standard, Anthropic or Bedrock block, or an OpenAI summary."""
    for _ in range(3):
        if isinstance(value, dict):
            keys = (*_REASONING, "summary", "content", "text")
            value = next(filter(None, map(value.get, keys)), None)
    if isinstance(value, list):
        pieces = (each.get("text") if isinstance(each, dict) else each for each in value)
        value = "\n".join(piece for piece in pieces if isinstance(piece, str))
    return [{"type": "reasoning", "content": value}] if value and isinstance(value, str) else []


def _media(block: dict[str, Any], kind: str) -> Part:
    inner = block.get(kind) or block.get("source")
    fields = {**block, **inner} if isinstance(inner, dict) else {"url": inner, **block}
    mime = fields.get("mime_type") or fields.get("media_type")
    part = {"modality": _MODALITIES[kind], "mime_type": mime if isinstance(mime, str) else None}
    sources = ("url", "image_url", "base64", "data", "file_data")
    place, data = next(((k, v) for k in sources if isinstance(v := fields.get(k), str)), ("", ""))
    if inline := inline_data(data):
        return {"type": "blob", **part, "mime_type": inline[0], "content": "", "size": inline[1]}
    if place.endswith("url"):
        return {"type": "uri", **part, "uri": data}
    if place:
        return {"type": "blob", **part, "content": "", "size": base64_size(data)}
    file_id = fields.get("file_id") or fields.get("id")
    return {"type": "file", **part, "file_id": file_id if isinstance(file_id, str) else ""}


@view.register
def _(message: BaseMessage) -> Any:
    converted = convert(message)
    if all(part["type"] == "text" for part in converted["parts"]):
        return {"role": converted["role"], "content": joined(converted)}
    return {"role": converted["role"], "parts": converted["parts"]}
