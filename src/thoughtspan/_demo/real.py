"""A real model for the assistant, behind an OpenAI-compatible address."""

import os
from typing import Any

# Tells the assistant that the demo attaches, in its own process, of the model and its address.
VARIABLE = "_THOUGHTSPAN_DEMO_MODEL"


def model(name: str, address: str, *, streaming: bool) -> Any:
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    key = SecretStr(os.environ.get("OPENAI_API_KEY") or "none")
    more: dict[str, Any] = {"streaming": True, "stream_usage": True} if streaming else {}
    return ChatOpenAI(model=name, base_url=address, api_key=key, max_completion_tokens=1024, **more)
