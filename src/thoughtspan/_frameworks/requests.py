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


def parameters(given: Mapping[str, Any], *, structured: bool) -> dict[str, Any]:
    """`given` has OpenAI's names. `structured` is whether the reply is to fit a schema."""
    most, choices = given.get("max_tokens"), given.get("n")
    return {
        names.REQUEST_TEMPERATURE: _real(given.get("temperature")),
        # CrewAI allows a float; the conventions do not.
        names.REQUEST_MAX_TOKENS: int(most) if type(most) is float and most.is_integer() else most,
        names.REQUEST_TOP_P: _real(given.get("top_p")),
        names.REQUEST_TOP_K: given.get("top_k"),
        names.REQUEST_SEED: given.get("seed"),
        names.REQUEST_CHOICES: None if choices == 1 else choices,
        names.OUTPUT_TYPE: "json" if structured else _output_type(given.get("response_format")),
    }


def _real(value: Any) -> float | None:
    return float(value) if type(value) is float or value in (0, 1, 2) else None


def _output_type(wanted: Any) -> str | None:
    if wanted is None:
        return None
    return "text" if isinstance(wanted, dict) and wanted.get("type") == "text" else "json"


@functools.lru_cache(maxsize=64)
def server(address: str) -> Mapping[str, Any]:
    try:
        url = urlsplit(address)
        port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError:
        return {}
    return {names.SERVER_ADDRESS: url.hostname, names.SERVER_PORT: port}
