"""Gets the spans of a SOURCE: a file, standard input, or a trace in Jaeger."""

import re
import sys
from http.client import HTTPException
from typing import IO
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from thoughtspan._model.run import Span
from thoughtspan._reading.otlp import parse
from thoughtspan._reading.protobuf import SourceError

MAX_BYTES = 256 * 1024 * 1024
TIMEOUT_SECONDS = 30
_TRACE_PATH = re.compile(r"(.*?)/(?:trace|api/traces|api/v3/traces)/([0-9a-f]{1,32})/?", re.I)
_LOG_IN = "to log in, fetch /api/v3/traces/ID yourself and pipe it to `thoughtspan show -`"


def read(source: str) -> list[Span]:
    """Raises SourceError, whose message starts with what could not be read."""
    url = _api_url(source) if re.match(r"https?://", source, re.I) else None
    try:
        return parse(_download(url) if url else _read_file(source))
    except SourceError as error:
        label = "standard input" if source == "-" else url or source
        raise SourceError(f"{label}: {error}") from None


def _read_file(path: str) -> bytes:
    try:
        if path == "-":
            return _bounded(sys.stdin.buffer)
        with open(path, "rb") as file:
            return _bounded(file)
    except OSError as error:
        looks_remote = re.search(r"(^|/trace/)[0-9a-f]{16,32}", path)
        hint = "; a trace in Jaeger is given as http://HOST:16686/trace/ID" if looks_remote else ""
        raise SourceError(f"{error.strerror}{hint}") from None


def _bounded(stream: IO[bytes]) -> bytes:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SourceError(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB")
    return data


def _api_url(source: str) -> str:
    try:
        url = urlsplit(source)
    except ValueError as error:
        raise SourceError(f"the URL is not valid: {error}") from None
    if "@" in url.netloc:
        raise SourceError(f"a user name or password in the URL is not supported; {_LOG_IN}")
    if not (match := _TRACE_PATH.fullmatch(url.path)):
        raise SourceError(f"{source} names no trace; expected http://HOST:16686/trace/ID")
    return f"{url.scheme}://{url.netloc}{match[1]}/api/v3/traces/{match[2].lower():0>32}"


def _download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            kind = response.headers.get_content_type()
            if kind == "text/html":  # The UI answers every path it does not know with its page.
                raise SourceError(
                    f"a web page answered, not Jaeger's API; check the base path, or {_LOG_IN}"
                )
            return _bounded(response)
    except HTTPError as error:
        with error:
            raise SourceError(_refusal(error)) from None
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        # A protocol error quotes whatever the other side sent.
        shown = f"{reason!r:.200}" if isinstance(reason, HTTPException) else reason
        raise SourceError(f"cannot reach Jaeger: {shown}") from None


def _refusal(error: HTTPError) -> str:
    if error.code in (401, 403):
        return f"the server answered HTTP {error.code}; {_LOG_IN}"
    if error.code == 404:
        return (
            "Jaeger has no such trace (HTTP 404). It may have expired or not have arrived yet, "
            "or this is not the address of Jaeger's UI"
        )
    return f"the server answered HTTP {error.code}"
