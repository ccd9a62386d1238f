"""OTLP/HTTP for ended spans, and the live channel for open ones too."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Request, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import ClientDisconnect

from thoughtspan._reading import compression, otlp, protobuf
from thoughtspan._viewer import replies
from thoughtspan._viewer.access import needs
from thoughtspan._viewer.context import Context, Shared
from thoughtspan._viewer.replies import JSON, PROTOBUF
from thoughtspan._viewer.store import records
from thoughtspan._viewer.store.writer import Writer

MAX_BYTES = 20 * 1024 * 1024  # As the collector's.
MAX_SPANS = 50_000
MAX_WAITING_BYTES = 5 * MAX_BYTES
BODY_SECONDS = 30
_INSTEAD = "send smaller batches"
_BODY: dict[str, Any] = {
    "requestBody": {
        "description": "An ExportTraceServiceRequest, with or without gzip.",
        "content": {JSON: {"schema": {"type": "object"}}, PROTOBUF: {}},
    }
}

router = APIRouter(
    prefix="/v1", tags=["Sending"], dependencies=[needs("ingest")], responses=replies.STATUSES
)


@router.post("/traces", openapi_extra=_BODY)
async def export_traces(request: Request, context: Shared) -> Response:
    """OTLP/HTTP. A 200 means that the spans are committed."""
    return await _receive(request, context, None)


@router.post("/live", openapi_extra=_BODY)
async def export_live(
    request: Request, context: Shared, thoughtspan_lease: Annotated[str, Header()] = ""
) -> Response:
    """The same, where a span with an end time of 0 is active while its lease is renewed."""
    if not re.fullmatch(r"[\w.-]{1,64}", thoughtspan_lease, re.ASCII):
        raise HTTPException(400, "The header Thoughtspan-Lease must be 1 to 64 letters or digits.")
    return await _receive(request, context, thoughtspan_lease)


@router.post("/metrics", include_in_schema=False)
@router.post("/logs", include_in_schema=False)
async def other_signals() -> None:
    raise HTTPException(
        404, "The viewer takes only traces; set OTEL_EXPORTER_OTLP_TRACES_ENDPOINT."
    )


async def _receive(request: Request, context: Context, lease: str | None) -> Response:
    kind = replies.media_type(request)
    encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
    if kind not in (JSON, PROTOBUF):
        raise HTTPException(415, f"The Content-Type must be {PROTOBUF} or {JSON}.")
    if encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, "The Content-Encoding must be gzip, deflate or none.")
    async with body_of(request, context, MAX_BYTES, _INSTEAD) as body:
        # Decoded in turn, so that only one body at a time takes its full size in memory.
        invalid = await context.write(
            lambda writer: _store(writer, _inflated(bytes(body), encoding), kind, lease)
        )
    reply = ExportTraceServiceResponse()
    if invalid:
        reply.partial_success.rejected_spans = invalid
        reply.partial_success.error_message = (
            "A trace id must have 16 bytes and a span id 8, not all of them zero."
        )
    return replies.otlp(request, reply)


@contextlib.asynccontextmanager
async def body_of(
    request: Request, context: Context, limit: int, instead: str
) -> AsyncIterator[bytearray]:
    """It counts as waiting until the block ends. `instead` is the advice for one too large."""
    too_large = f"The body is larger than the limit of {limit >> 20} MiB; {instead}."
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, too_large)
    body = bytearray()
    try:
        if not await _read(request, context, body, limit):
            raise HTTPException(413, too_large)
        yield body
    finally:
        context.waiting_bytes -= len(body)


async def _read(request: Request, context: Context, body: bytearray, limit: int) -> bool:
    """False once it is over the limit."""
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                context.waiting_bytes += len(chunk)
                if len(body) > limit:
                    return False
                if context.waiting_bytes > MAX_WAITING_BYTES:
                    busy = f"More than {MAX_WAITING_BYTES >> 20} MiB wait to be stored; try again."
                    raise HTTPException(503, busy, {"Retry-After": "1"})
    except TimeoutError:
        raise HTTPException(408, f"The body took over {BODY_SECONDS} s to arrive.") from None
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return True


def _inflated(body: bytes, encoding: str) -> bytes:
    try:
        return body if encoding == "identity" else compression.inflate(body, MAX_BYTES, encoding)
    except compression.TooLarge:
        limit = f"the limit of {MAX_BYTES >> 20} MiB"
        raise HTTPException(413, f"The body inflates beyond {limit}; {_INSTEAD}.") from None
    except protobuf.SourceError:
        raise HTTPException(400, f"The body is not valid {encoding}, or is cut short.") from None


def _store(writer: Writer, body: bytes, kind: str, lease: str | None) -> int:
    try:
        traces = otlp.from_json(body) if kind == JSON else protobuf.from_bytes(body)
        scopes = (scope for each in traces.resource_spans for scope in each.scope_spans)
        if sum(len(scope.spans) for scope in scopes) > MAX_SPANS:
            raise HTTPException(413, f"The body has more than the limit of {MAX_SPANS:,} spans.")
        arrived, invalid = records.split(traces)
    except protobuf.SourceError as error:
        raise HTTPException(400, f"The body cannot be read: {error}.") from None
    writer.add(arrived, lease)
    return invalid
