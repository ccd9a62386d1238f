"""Small synthetic spans for the reading tests."""

import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from thoughtspan._model import names
from thoughtspan._model.run import Event, Span

TRACE = "0af7651916cd43dd8448eb211c80319c"
MS = 1_000_000
EPOCH = 1_750_000_000_000 * MS


def sid(number):
    return f"{number:016x}"


def span(number, parent=None, name="GET", attributes=(), *, at=None, trace=TRACE, **fields):
    """`at` is the start and end in milliseconds; by default spans start in the order of their numbers."""
    start, end = at or (number, number + 1)
    parent_id = None if parent is None else sid(parent)
    times = EPOCH + start * MS, EPOCH + end * MS
    return Span(trace, sid(number), parent_id, name, *times, dict(attributes), **fields)


def step(number, parent=None, name="step work", type="step", attributes=(), **fields):
    own = {names.TYPE: type}
    if (operation := name.split()[0]) not in ("step", "turn"):
        own[names.OPERATION] = operation
    return span(number, parent, name, own | dict(attributes), **fields)


def usage(input_tokens, output_tokens):
    return {names.INPUT_TOKENS: input_tokens, names.OUTPUT_TOKENS: output_tokens}


def message(role, *parts):
    """One message as an attribute's value. A part given as a string is text."""
    parts = [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]
    return json.dumps([{"role": role, "parts": parts}], ensure_ascii=False)


def otlp(spans):
    """An OTLP JSON document, by way of the protocol's own classes, with ids in hex."""
    data = trace_pb2.TracesData()
    for each in spans:
        resource = data.resource_spans.add()
        resource.resource.attributes.extend(key_values({"service.name": each.service}))
        written = resource.scope_spans.add().spans.add(
            name=each.name,
            start_time_unix_nano=each.start,
            end_time_unix_nano=each.end,
            attributes=key_values(each.attributes),
            status={"code": 2 * each.error, "message": each.error_message},
        )
        for event in each.events:
            pairs = key_values(event.attributes)
            written.events.add(name=event.name, time_unix_nano=event.time, attributes=pairs)
    document = MessageToDict(data)
    for each, resource in zip(spans, document["resourceSpans"], strict=True):
        resource["scopeSpans"][0]["spans"][0].update(
            traceId=each.trace_id,
            spanId=each.id,
            parentSpanId=each.parent_id or "",
            links=[{"traceId": trace, "spanId": id_} for trace, id_ in each.links],
        )
    return document


def key_values(attributes):
    return [KeyValue(key=key, value=_any(value)) for key, value in attributes.items()]


def _any(value):
    if isinstance(value, list):
        return {"array_value": {"values": [_any(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlist_value": {"values": key_values(value)}}
    kinds = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
    return {} if value is None else {kinds[type(value)]: value}


def trip(content=True):
    """A run with every core type of thought, shaped as the recorder writes it."""
    spans = []

    def add(parent, name, type, at, summary, always=(), recorded=(), **fields):
        attributes = {names.INDEX: len(spans), names.SUMMARY: summary, **dict(always)}
        attributes |= dict(recorded) if content else {}
        spans.append(
            step(len(spans) + 1, parent, name, type, attributes, at=at, service="trips", **fields)
        )
        return len(spans)

    def said(*parts):
        return {names.OUTPUT_MESSAGES: message("assistant", *parts)}

    def asked(text):
        return {names.INPUT_MESSAGES: message("user", text)}

    def call(name, **arguments):
        return {"type": "tool_call", "name": name, "arguments": arguments}

    def ran(arguments, result):
        return {names.TOOL_ARGUMENTS: json.dumps(arguments), names.TOOL_RESULT: json.dumps(result)}

    request = asked("Book a hotel in 上海") | said("Booked: the Bund Hotel.")
    root = add(
        None,
        "invoke_workflow trip",
        "initial_prompt",
        (0, 4000),
        "ran trip",
        {names.AGENT_NAME: "trip"},
        request,
    )
    add(
        root,
        "chat gpt-5",
        "planning",
        (0, 500),
        "made a plan",
        usage(1200, 30),
        said("1. Hotel\n2. Check"),
    )
    passed = {names.HANDOFF_FROM: "supervisor", names.TRANSFER_TARGET: "hotels"}
    add(
        root,
        "step supervisor",
        "handoff",
        (500, 500),
        "handed off to hotels",
        passed,
        {names.HANDOFF_REASON: "a room comes first"},
    )
    agent = add(
        root,
        "invoke_agent hotels",
        "initial_prompt",
        (500, 3000),
        "took 2 turns",
        {names.AGENT_NAME: "hotels"},
        asked("Find a room") | said("The Bund Hotel."),
    )
    turn = add(agent, "turn 1", "turn", (500, 2000), "chose search, weather")
    choice = said(
        {"type": "reasoning", "content": "I need prices and the weather."},
        call("search", city="上海"),
        call("weather"),
    )
    add(
        turn,
        "chat gpt-5",
        "tool_selection",
        (500, 900),
        "chose search, weather",
        usage(300, 20),
        choice,
    )
    tool = add(
        turn,
        "execute_tool search",
        "tool_call",
        (900, 2000),
        "called search",
        {names.REPEAT: 1},
        ran({"city": "上海"}, ["Bund Hotel"]),
    )
    found = json.dumps([{"id": "d1", "source": "policy.md", "version": 3, "score": 0.91234}])
    add(
        tool,
        "retrieval policies",
        "retrieval",
        (950, 1000),
        "found 1 document",
        (),
        {names.RETRIEVAL_QUERY: "price cap", names.RETRIEVAL_DOCUMENTS: found},
    )
    failed = {
        names.STATUS: "failed",
        names.ERROR_TYPE: "HTTPError",
        names.ERROR_ORIGIN: True,
        names.CODE_FILE: "/app/tools.py",
        names.CODE_LINE: 12,
    }
    thrown = (Event("exception", EPOCH, {names.EXCEPTION_MESSAGE: "503 Service Unavailable"}),)
    add(
        turn,
        "execute_tool weather",
        "tool_call",
        (901, 1100),
        "HTTPError",
        failed,
        error=True,
        events=thrown,
    )
    turn = add(agent, "turn 2", "turn", (2000, 3000), "answered")
    add(
        turn,
        "chat gpt-5",
        "final_answer",
        (2000, 3000),
        "answered",
        {names.CACHED: True},
        said("The Bund Hotel."),
    )
    add(
        root,
        "step review",
        "reflection",
        (3000, 4000),
        "ran review",
        (),
        {names.OUTPUT: '{"ok": true}'},
    )
    return spans
