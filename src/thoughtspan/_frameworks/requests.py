"""What a model was asked with, as the conventions want it."""

import functools
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from thoughtspan._model import names

_PROVIDERS = {
    "azure": "azure.ai.openai",
    "amazon_bedrock": "aws.bedrock",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "google_genai": "gcp.gen_ai",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistralai": "mistral",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}


def provider(name: object) -> str | None:
    return _PROVIDERS.get(name, name) if isinstance(name, str) else None


def real(value: Any) -> float | None:
    return float(value) if type(value) is float or value in (0, 1, 2) else None


@functools.lru_cache(maxsize=64)
def server(address: str) -> Mapping[str, Any]:
    try:
        url = urlsplit(address)
        port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError:
        return {}
    return {names.SERVER_ADDRESS: url.hostname, names.SERVER_PORT: port}
