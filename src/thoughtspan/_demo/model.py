"""A chat model that plays back a script. Everything around it is real."""

import re
import uuid
from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import SkipValidation

from thoughtspan._demo import pace

Line = AIMessage | Callable[[list[BaseMessage]], AIMessage]
_SECONDS_PER_REPLY = 0.04
_SECONDS_PER_WORD = 0.012
_WORD = re.compile(r"\S+\s*")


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

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        pace.wait(_SECONDS_PER_REPLY)
        # The last line stays: feedback earns a model another turn.
        line = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = line.model_copy() if isinstance(line, AIMessage) else line(messages)
        if pace.watched and run_manager:
            _stream(reply, run_manager)
        read, wrote = count_tokens_approximately(messages), count_tokens_approximately([reply])
        reply.usage_metadata = UsageMetadata(
            input_tokens=read, output_tokens=wrote, total_tokens=read + wrote
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _stream(reply: AIMessage, run_manager: CallbackManagerForLLMRun) -> None:
    thinking = _WORD.findall(reply.additional_kwargs.get("reasoning_content", ""))
    chunks = [
        *(AIMessageChunk(content="", additional_kwargs={"reasoning_content": w}) for w in thinking),
        *(AIMessageChunk(content=word) for word in _WORD.findall(reply.text)),
    ]
    for chunk in chunks:
        run_manager.on_llm_new_token(chunk.text, chunk=ChatGenerationChunk(message=chunk))
        pace.wait(_SECONDS_PER_WORD)
