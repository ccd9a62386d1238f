"""The providers' content blocks, which every framework passes on, as parts of a message."""

from typing import Any

from thoughtspan._recording.rendering import base64_size, inline_data

Part = dict[str, Any]

REASONING = ("reasoning", "thinking", "reasoning_content")
MODALITIES = {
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


def tool_call(call_id: Any, name: Any, arguments: Any) -> Part:
    return {"type": "tool_call", "id": call_id, "name": name or "", "arguments": arguments}


def reasoning(value: Any) -> list[Part]:
    """From a plain text, a standard, Anthropic or Bedrock block, or an OpenAI summary."""
    for _ in range(3):
        if isinstance(value, dict):
            keys = (*REASONING, "summary", "content", "text")
            value = next(filter(None, map(value.get, keys)), None)
    if isinstance(value, list):
        pieces = (each.get("text") if isinstance(each, dict) else each for each in value)
        value = "\n".join(piece for piece in pieces if isinstance(piece, str))
    return [{"type": "reasoning", "content": value}] if value and isinstance(value, str) else []


def media(block: dict[str, Any], kind: str) -> Part:
    inner = block.get(kind) or block.get("source")
    fields = {**block, **inner} if isinstance(inner, dict) else {"url": inner, **block}
    mime = fields.get("mime_type") or fields.get("media_type")
    part = {"modality": MODALITIES[kind], "mime_type": mime if isinstance(mime, str) else None}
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
