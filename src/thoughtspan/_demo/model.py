"""A chat model that plays back a script. Everything around it is real."""

import time
import uuid
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import SkipValidation

Line = AIMessage | Callable[[list[BaseMessage]], AIMessage]
_SECONDS_PER_REPLY = 0.04


def say(text: str = "", *calls: tuple[str, dict[str, Any]], thinking: str = "") -> AIMessage:
    return AIMessage(
        text,
        additional_kwargs={"reasoning_content": thinking} if thinking else {},
        tool_calls=[{"name": name, "args": args, "id": call_id()} for name, args in calls],
    )


def call_id() -> str:
    return f"call_{uuid.uuid4().hex[:8]}"


class ScriptedModel(BaseChatModel):
    model: str = "scripted"
    script: SkipValidation[list[Line]]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        time.sleep(_SECONDS_PER_REPLY)
        line = self.script.pop(0)
        reply = line if isinstance(line, AIMessage) else line(messages)
        read, wrote = count_tokens_approximately(messages), count_tokens_approximately([reply])
        reply.usage_metadata = UsageMetadata(
            input_tokens=read, output_tokens=wrote, total_tokens=read + wrote
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])
