"""Reads OTLP JSON: one document, or several in a row as the collector's file exporter writes."""

import base64
import json
import re
from typing import Any

from opentelemetry.proto.trace.v1 import trace_pb2

from thoughtspan._model.run import Span
from thoughtspan._reading.protobuf import MAX_NESTING, TOO_DEEP, SourceError, spans_of

_CONTENT = re.compile(r"\S")
_HEX = re.compile(r"[0-9a-f]+")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_JSON_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}

_Object = dict[str, Any]


def parse(data: bytes) -> list[Span]:
    return spans_of(from_json(data))


def from_json(data: bytes) -> trace_pb2.TracesData:
    """All that OTLP defines is kept. Protobuf's own JSON parser is ten times as slow, takes ids
    for base64, and quotes the input in its errors."""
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
    traces = trace_pb2.TracesData()
    decoder, position = json.JSONDecoder(), 0
    while start := _CONTENT.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start())
            _add(traces, document)
        except json.JSONDecodeError as error:
            cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "the JSON is cut short" if cut else f"not valid JSON ({error.msg})"
            raise SourceError(f"line {error.lineno}, column {error.colno}: {cause}") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start.start()) + 1
            cause = TOO_DEEP if isinstance(error, RecursionError) else str(error)
            raise SourceError(f"the document at line {line}: {cause}") from None
    return traces


def _add(traces: trace_pb2.TracesData, document: Any) -> None:
    if isinstance(document, dict):
        document = document.get("result", document)  # Jaeger's API wraps its answer.
    keys = document.keys() if isinstance(document, dict) else set()
    if keys & {"data", "spans"}:
        raise ValueError("not OTLP JSON. If it is a download from Jaeger, give the trace's URL")
    # The collector may write all three signals to one file, and an empty request is `{}`.
    if document != {} and not keys & {"resourceSpans", "resourceMetrics", "resourceLogs"}:
        raise ValueError('not OTLP JSON, which is an object with the key "resourceSpans"')
    place = "resourceSpans"
    try:
        for r, resource in enumerate(_objects(document, "resourceSpans")):
            place = f"resourceSpans[{r}]"
            scopes = traces.resource_spans.add(**_resource(resource)).scope_spans
            for s, scope in enumerate(_objects(resource, "scopeSpans")):
                place = f"resourceSpans[{r}].scopeSpans[{s}]"
                spans = scopes.add(**_scope(scope)).spans
                for n, span in enumerate(_objects(scope, "spans")):
                    place = f"resourceSpans[{r}].scopeSpans[{s}].spans[{n}]"
                    spans.add(**_span(span))
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _resource(owner: _Object) -> _Object:
    fields: _Object = {"schema_url": _text(owner, "schemaUrl")}
    if owner.get("resource") is not None:
        resource = _field(owner, "resource", dict)
        entities = [
            {
                "schema_url": _text(entity, "schemaUrl"),
                "type": _text(entity, "type"),
                "id_keys": _texts(entity, "idKeys"),
                "description_keys": _texts(entity, "descriptionKeys"),
            }
            for entity in _objects(resource, "entityRefs")
        ]
        fields["resource"] = {"entity_refs": entities, **_attributes(resource)}
    return fields


def _scope(owner: _Object) -> _Object:
    fields: _Object = {"schema_url": _text(owner, "schemaUrl")}
    if owner.get("scope") is not None:
        scope = _field(owner, "scope", dict)
        named = {"name": _text(scope, "name"), "version": _text(scope, "version")}
        fields["scope"] = named | _attributes(scope)
    return fields


def _span(span: _Object) -> _Object:
    fields = {
        "trace_id": _id(span, "traceId", 32),
        "span_id": _id(span, "spanId", 16),
        "parent_span_id": _id(span, "parentSpanId", 16, optional=True),
        "trace_state": _text(span, "traceState"),
        "flags": _count(span, "flags"),
        "name": _text(span, "name"),
        "kind": _choice(span, "kind", trace_pb2.Span.SpanKind),
        "start_time_unix_nano": _time(span, "startTimeUnixNano"),
        "end_time_unix_nano": _time(span, "endTimeUnixNano"),
        "links": [_link(link) for link in _objects(span, "links")],
        "events": [_event(event) for event in _objects(span, "events")],
        "dropped_links_count": _count(span, "droppedLinksCount"),
        "dropped_events_count": _count(span, "droppedEventsCount"),
        **_attributes(span),
    }
    if span.get("status") is not None:
        status = _field(span, "status", dict)
        code = _choice(status, "code", trace_pb2.Status.StatusCode)
        fields["status"] = {"code": code, "message": _text(status, "message")}
    return fields


def _link(link: _Object) -> _Object:
    return {
        # A link may hold attributes alone.
        "trace_id": _id(link, "traceId", 32, optional=True),
        "span_id": _id(link, "spanId", 16, optional=True),
        "trace_state": _text(link, "traceState"),
        "flags": _count(link, "flags"),
        **_attributes(link),
    }


def _event(event: _Object) -> _Object:
    time = _time(event, "timeUnixNano")
    return {"name": _text(event, "name"), "time_unix_nano": time, **_attributes(event)}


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


def _text(owner: _Object, key: str) -> str:
    """JSON can spell half of a surrogate pair; UTF-8 cannot."""
    text: str = _field(owner, key, str)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _texts(owner: _Object, key: str) -> list[str]:
    return [_text({key: item}, key) for item in _field(owner, key, list)]


def _id(owner: _Object, key: str, digits: int, *, optional: bool = False) -> bytes:
    value: str = _field(owner, key, str).lower()
    if (value or not optional) and (len(value) != digits or not _HEX.fullmatch(value)):
        raise _wrong(key, owner.get(key), f"expected {digits} hex digits")
    return bytes.fromhex(value)


def _number(owner: _Object, key: str, kind: type) -> Any:
    """OTLP allows any number to be written as text."""
    try:
        return kind(0 if (value := owner.get(key)) in (None, "") else value)
    except (TypeError, ValueError, OverflowError):
        raise _wrong(key, owner[key], "expected a number") from None


def _whole(owner: _Object, key: str, low: int, high: int, expected: str) -> int:
    number: int = _number(owner, key, int)
    if not low <= number < high:
        raise _wrong(key, owner[key], f"expected {expected}")
    return number


def _time(owner: _Object, key: str) -> int:
    return _whole(owner, key, 0, 2**64, "nanoseconds since 1970")


def _count(owner: _Object, key: str) -> int:
    return _whole(owner, key, 0, 2**32, "a 32-bit number") if key in owner else 0


def _choice(owner: _Object, key: str, enum: Any) -> int:
    """The specification wants the number, but Protobuf's own JSON writer gives the name."""
    if isinstance(name := owner.get(key), str) and name in (known := dict(enum.items())):
        return int(known[name])
    return _whole(owner, key, -(2**31), 2**31, "a 32-bit number")


def _attributes(owner: _Object) -> _Object:
    dropped = _count(owner, "droppedAttributesCount")
    return {"attributes": _pairs(owner, "attributes", 0), "dropped_attributes_count": dropped}


def _pairs(owner: _Object, key: str, depth: int) -> list[_Object]:
    return [
        {"key": _text(pair, "key"), "value": _value(_field(pair, "value", dict), depth)}
        if pair.get("value") is not None
        else {"key": _text(pair, "key")}
        for pair in _objects(owner, key)
    ]


def _value(value: _Object, depth: int) -> _Object:
    if depth > MAX_NESTING:
        raise ValueError(TOO_DEEP)
    for key in value:  # Unknown keys are ignored.
        match key if value[key] is not None else "":
            case "stringValue":
                return {"string_value": _text(value, key)}
            case "intValue":
                return {"int_value": _whole(value, key, -(2**63), 2**63, "a 64-bit number")}
            case "boolValue":
                return {"bool_value": _field(value, key, bool)}
            case "doubleValue":
                return {"double_value": _number(value, key, float)}
            case "bytesValue":
                return {"bytes_value": _bytes(value, key)}
            case "arrayValue":
                items = _objects(_field(value, key, dict), "values")
                return {"array_value": {"values": [_value(item, depth + 1) for item in items]}}
            case "kvlistValue":
                pairs = _pairs(_field(value, key, dict), "values", depth + 1)
                return {"kvlist_value": {"values": pairs}}
    return {}


def _bytes(owner: _Object, key: str) -> bytes:
    text: str = _field(owner, key, str)
    try:
        return base64.urlsafe_b64decode(text + "==")  # Takes both alphabets, padded or not.
    except ValueError:
        raise _wrong(key, text, "expected base64") from None
