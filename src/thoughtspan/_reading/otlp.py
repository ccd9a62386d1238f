"""Reads OTLP JSON: one document, or several in a row as the collector's file exporter writes."""

import json
import re
from collections.abc import Iterator
from typing import Any

from thoughtspan._model.run import Event, Link, Span

MAX_NESTING = 32
_TOO_DEEP = f"nested too deeply; the limit is {MAX_NESTING} levels in an attribute's value"
_CONTENT = re.compile(r"\S")
_HEX = re.compile(r"[0-9a-f]+")
_JSON_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}

_Object = dict[str, Any]


class SourceError(Exception):
    """A source cannot be read. The message gives the place and the cause."""


def parse(data: bytes) -> list[Span]:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        if error.end == len(error.object):
            raise SourceError(f"byte {error.start:,}: it is cut short in a character") from None
        raise SourceError(
            f"byte {error.start:,} is not {error.encoding} text; "
            "expected OTLP JSON, not protobuf or a compressed file"
        ) from None
    if not _CONTENT.search(text):
        raise SourceError("it is empty")
    spans: list[Span] = []
    decoder, position = json.JSONDecoder(), 0
    while start := _CONTENT.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start())
            spans.extend(_spans(document))
        except json.JSONDecodeError as error:
            cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "the JSON is cut short" if cut else f"not valid JSON ({error.msg})"
            raise SourceError(f"line {error.lineno}, column {error.colno}: {cause}") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start.start()) + 1
            cause = _TOO_DEEP if isinstance(error, RecursionError) else str(error)
            raise SourceError(f"the document at line {line}: {cause}") from None
    return spans


def _spans(document: Any) -> Iterator[Span]:
    if isinstance(document, dict):
        document = document.get("result", document)  # Jaeger's API wraps its answer.
    keys = document.keys() if isinstance(document, dict) else set()
    if keys & {"data", "spans"}:
        raise ValueError("not OTLP JSON. If it is a download from Jaeger, give the trace's URL")
    # The collector may write all three signals to one file.
    if not keys & {"resourceSpans", "resourceMetrics", "resourceLogs"}:
        raise ValueError('not OTLP JSON, which is an object with the key "resourceSpans"')
    place = "resourceSpans"
    try:
        for r, resource in enumerate(_objects(document, "resourceSpans")):
            place = f"resourceSpans[{r}]"
            service = _attributes(_field(resource, "resource", dict)).get("service.name", "")
            for s, scope in enumerate(_objects(resource, "scopeSpans")):
                place = f"resourceSpans[{r}].scopeSpans[{s}]"
                for n, span in enumerate(_objects(scope, "spans")):
                    place = f"resourceSpans[{r}].scopeSpans[{s}].spans[{n}]"
                    yield _span(span, str(service))
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _span(span: _Object, service: str) -> Span:
    status = _field(span, "status", dict)
    return Span(
        trace_id=_id(span, "traceId", 32),
        id=_id(span, "spanId", 16),
        parent_id=_id(span, "parentSpanId", 16) if span.get("parentSpanId") else None,
        name=_field(span, "name", str),
        start=_time(span, "startTimeUnixNano"),
        end=_time(span, "endTimeUnixNano"),
        attributes=_attributes(span),
        links=tuple(
            Link(_id(link, "traceId", 32), _id(link, "spanId", 16))
            for link in _objects(span, "links")
            if link.get("traceId") and link.get("spanId")  # A link may hold attributes alone.
        ),
        events=tuple(
            Event(_field(event, "name", str), _time(event, "timeUnixNano"), _attributes(event))
            for event in _objects(span, "events")
        ),
        error=status.get("code") in (2, "STATUS_CODE_ERROR"),
        error_message=_field(status, "message", str),
        service=service,
    )


def _wrong(key: str, value: Any, expected: str) -> ValueError:
    return ValueError(f"{key} is {'missing' if value is None else f'{value!r:.60}'}; {expected}")


def _field(owner: _Object, key: str, kind: type) -> Any:
    """OTLP leaves out a field that has its type's empty value."""
    if (value := owner.get(key)) is None:
        return kind()
    if not isinstance(value, kind):
        raise _wrong(key, value, f"expected {_JSON_NAMES[kind]}")
    return value


def _objects(owner: _Object, key: str) -> list[_Object]:
    items: list[_Object] = _field(owner, key, list)
    for item in items:
        if not isinstance(item, dict):
            raise _wrong(f"an item of {key}", item, "expected an object")
    return items


def _id(owner: _Object, key: str, digits: int) -> str:
    value: str = _field(owner, key, str).lower()
    if len(value) != digits or not _HEX.fullmatch(value):
        raise _wrong(key, owner.get(key), f"expected {digits} hex digits")
    return value


def _number(owner: _Object, key: str, kind: type) -> Any:
    """OTLP allows any number to be written as text."""
    try:
        return kind(owner.get(key) or 0)
    except (TypeError, ValueError, OverflowError):
        raise _wrong(key, owner[key], "expected a number") from None


def _time(owner: _Object, key: str) -> int:
    time: int = _number(owner, key, int)
    if not 0 <= time < 2**64:
        raise _wrong(key, owner[key], "expected nanoseconds since 1970")
    return time


def _attributes(owner: _Object, key: str = "attributes", depth: int = 0) -> _Object:
    return {
        _field(pair, "key", str): _value(_field(pair, "value", dict), depth)
        for pair in _objects(owner, key)
    }


def _value(value: _Object, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise ValueError(_TOO_DEEP)
    match key := next(iter(value), ""):
        case "stringValue" | "bytesValue":
            return _field(value, key, str)
        case "boolValue":
            return _field(value, key, bool)
        case "intValue":
            if not -(2**63) <= (number := _number(value, key, int)) < 2**63:
                raise _wrong(key, value[key], "expected a 64-bit number")
            return number
        case "doubleValue":
            return _number(value, key, float)
        case "arrayValue":
            return [_value(v, depth + 1) for v in _objects(_field(value, key, dict), "values")]
        case "kvlistValue":
            return _attributes(_field(value, key, dict), "values", depth + 1)
        case _:
            return None
