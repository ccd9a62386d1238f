"""Spans as the store keeps them: the protobuf that came, with its resource and scope."""

import sqlite3
import time
from collections.abc import Iterator
from typing import NamedTuple

from opentelemetry.proto.trace.v1 import trace_pb2

from thoughtspan._model import names
from thoughtspan._model.run import Span
from thoughtspan._reading import protobuf
from thoughtspan._reading.runs import precedence

LEASE_SECONDS = 8.0
_MENTIONS = f"instr(spans.data, :text) OR NOT instr(spans.data, x'{names.TYPE.encode().hex()}')"


class Record(NamedTuple):
    span: Span
    data: bytes
    origin: bytes

    @property
    def rank(self) -> tuple[object, ...]:
        """Of two copies the higher is kept. The bytes settle a tie, so that order never does."""
        return precedence(self.span), len(self.data), self.data, self.origin


def split(traces: trace_pb2.TracesData) -> tuple[list[Record], int]:
    """The spans, and how many more had no valid ids."""
    records, invalid = [], 0
    for resource in traces.resource_spans:
        service = protobuf.service_of(resource)
        for scope in resource.scope_spans:
            origin = _origin(resource, scope) if scope.spans else b""
            for span in scope.spans:
                if protobuf.has_valid_ids(span):
                    read = protobuf.read(span, service)
                    records.append(Record(read, span.SerializeToString(), origin))
                else:
                    invalid += 1
    return records, invalid


def _origin(resource: trace_pb2.ResourceSpans, scope: trace_pb2.ScopeSpans) -> bytes:
    origin = trace_pb2.ResourceSpans(
        resource=resource.resource if resource.HasField("resource") else None,
        schema_url=resource.schema_url,
    )
    origin.scope_spans.add(
        scope=scope.scope if scope.HasField("scope") else None, schema_url=scope.schema_url
    )
    return origin.SerializeToString()


def key_of(db: sqlite3.Connection, trace_id: str) -> int | None:
    found = db.execute("SELECT key FROM traces WHERE id = ?", (trace_id,)).fetchone()
    return found[0] if found else None


def ids_starting(db: sqlite3.Connection, start: str) -> list[str]:
    """Two at most, which shows that it is ambiguous."""
    query = "SELECT id FROM traces WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 2"
    return [row[0] for row in db.execute(query, (start, start.ljust(32, "f")))]


def id_before_last(db: sqlite3.Connection, back: int) -> list[str]:
    """In the order of the page's list. Empty if there are too few runs."""
    query = "SELECT id FROM runs ORDER BY start DESC, id DESC LIMIT 1 OFFSET ?"
    return [row[0] for row in db.execute(query, (back,))]


def stored(
    db: sqlite3.Connection,
    trace: int,
    span_id: str | None = None,
    *,
    mentioning: str = "",
    renewed_since: float = 0,
) -> Iterator[Record]:
    """A trace's spans, or the one with this id, or at least those that have this text somewhere.
    Another tool's span may have it only once it is translated."""
    rows = db.execute(
        f"""SELECT spans.data, origins.data, renewed >= :since FROM spans
        JOIN origins ON origins.key = origin LEFT JOIN leases ON leases.id = lease
        WHERE spans.trace = :trace {"" if span_id is None else "AND spans.id = :id"}
        {f"AND ({_MENTIONS})" if mentioning else ""}""",
        {"since": renewed_since, "trace": trace, "id": span_id, "text": mentioning.encode()},
    )
    services: dict[bytes, str] = {}
    for data, origin, alive in rows:
        if origin not in services:
            services[origin] = protobuf.service_of(trace_pb2.ResourceSpans.FromString(origin))
        span = protobuf.read(trace_pb2.Span.FromString(data), services[origin], alive=bool(alive))
        yield Record(span, data, origin)


def spans_of(
    db: sqlite3.Connection, trace_id: str, span_id: str | None = None, *, mentioning: str = ""
) -> list[Span]:
    """Judges leases itself, since no server may be running to let them lapse."""
    if (trace := key_of(db, trace_id)) is None:
        return []
    since = time.time() - LEASE_SECONDS
    found = stored(db, trace, span_id, mentioning=mentioning, renewed_since=since)
    return [record.span for record in found]


def traces_of(db: sqlite3.Connection, trace_id: str) -> trace_pb2.TracesData:
    """A trace's spans as they came, each under its resource and scope. Empty if it is unknown."""
    traces, scopes = trace_pb2.TracesData(), {}
    rows = db.execute(
        """SELECT spans.data, origins.data FROM spans JOIN origins ON origins.key = origin
        WHERE spans.trace = ? ORDER BY spans.key""",
        (key_of(db, trace_id),),
    )
    for data, origin in rows:
        if origin not in scopes:
            resource = traces.resource_spans.add()
            resource.MergeFromString(origin)
            scopes[origin] = resource.scope_spans[0]
        scopes[origin].spans.add().MergeFromString(data)
    return traces
