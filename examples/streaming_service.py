"""A FastAPI service that streams an agent's answer. Its tool calls `weather_service`.

Neither imports thoughtspan. The model is scripted. In this folder, in three terminals:

    export THOUGHTSPAN_INSTRUMENT=fastapi,httpx
    OTEL_SERVICE_NAME=weather thoughtspan run -- uvicorn weather_service:app --port 8001
    OTEL_SERVICE_NAME=assistant thoughtspan run -- uvicorn streaming_service:app --port 8000
    curl -N 'localhost:8000/ask?city=Oslo'
"""

import asyncio
import os
from collections.abc import AsyncIterator
from typing import Any

import httpx
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.tools import tool

WORD_SECONDS = float(os.environ.get("WORD_SECONDS", "0.2"))
weather = httpx.AsyncClient(
    base_url=os.environ.get("WEATHER_URL", "http://127.0.0.1:8001"), timeout=60
)


@tool
async def forecast(city: str) -> str:
    """Tomorrow's weather in a city."""
    response = await weather.get("/forecast", params={"city": city})
    return str(response.raise_for_status().json())


class ScriptedModel(BaseChatModel):
    """Asks for the forecast, then reads it out. Put a real model in its place."""

    model: str = "scripted"

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> BaseChatModel:
        return self

    def _generate(self, *args: Any, **options: Any) -> ChatResult:
        raise NotImplementedError("this model only streams")

    async def _astream(
        self, messages: list[BaseMessage], *args: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        last = messages[-1]
        if not isinstance(last, ToolMessage):
            call = {"name": "forecast", "args": {"city": last.text}, "id": "call_1"}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=[call]))
            return
        for word in last.text.split():
            yield ChatGenerationChunk(message=AIMessageChunk(f"{word} "))
            await asyncio.sleep(WORD_SECONDS)


agent = create_agent(ScriptedModel(), [forecast], name="assistant")
app = FastAPI()


@app.get("/ask")
async def ask(city: str) -> StreamingResponse:
    async def words() -> AsyncIterator[str]:
        question = {"messages": [("user", city)]}
        async for chunk, _ in agent.astream(question, stream_mode="messages"):
            if isinstance(chunk, AIMessageChunk) and chunk.text:
                yield chunk.text

    return StreamingResponse(words(), media_type="text/plain")
