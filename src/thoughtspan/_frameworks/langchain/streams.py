"""The words in a streamed chunk, for the live channel."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from thoughtspan._frameworks.langchain import messages
from thoughtspan._recording.steps import ModelStep


def token(step: ModelStep, text: Any, chunk: Any) -> None:
    if not step.wants_content:
        return
    message = getattr(chunk, "message", None)
    # Content blocks, or reasoning beside the content. Most chunks are plain text and no more.
    if isinstance(message, BaseMessage) and (message.additional_kwargs or type(text) is not str):
        for part in messages.convert(message)["parts"]:
            if part["type"] in ("text", "reasoning"):
                step.streamed(part["content"], reasoning=part["type"] == "reasoning")
    elif isinstance(text, str):
        step.streamed(text)


def event(step: ModelStep, streamed: Mapping[str, Any]) -> None:
    delta = streamed.get("delta") or {}
    if delta.get("type") == "text-delta":
        step.streamed(delta["text"])
    elif delta.get("type") == "reasoning-delta":
        step.streamed(delta["reasoning"], reasoning=True)
