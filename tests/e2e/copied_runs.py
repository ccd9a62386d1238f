"""Traffic for a collector: the demo's trip, recorded once and copied under new trace ids."""

import os
from functools import cache
from urllib.request import ProxyHandler, Request, build_opener

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from thoughtspan._demo import trip
from thoughtspan.testing import capture


@cache
def _recorded():
    with capture(content="step") as captured:
        trip.run(faults=False)
    return encode_spans(sorted(captured.spans, key=lambda span: span.end_time))


def new_run():
    """The protobuf spans of a run that succeeded, in the order they ended: the root is last."""
    trace_id = os.urandom(16)
    copy = ExportTraceServiceRequest.FromString(_recorded().SerializeToString())
    spans = list(copy.resource_spans[0].scope_spans[0].spans)
    for span in spans:
        for each in (span, *span.links):
            each.trace_id = trace_id
    return spans


def padded(run, size):
    """Each span gains `size` bytes that hardly compress, in attributes of 32,000 bytes."""
    for span in run:
        for n in range(size // 32_000):
            span.attributes.add(key=f"padding.{n}").value.bytes_value = os.urandom(32_000)
    return run


def request(spans):
    """An OTLP request's bytes."""
    source = _recorded().resource_spans[0]
    message = ExportTraceServiceRequest()
    resource = message.resource_spans.add(resource=source.resource)
    resource.scope_spans.add(scope=source.scope_spans[0].scope, spans=spans)
    return message.SerializeToString()


def post(collector, body):
    """Returns only if the collector acknowledged every span."""
    headers = {"Content-Type": "application/x-protobuf"}
    call = Request(f"{collector.http}/v1/traces", body, headers)
    with build_opener(ProxyHandler({})).open(call, timeout=30) as response:
        reply = ExportTraceServiceResponse.FromString(response.read())
    assert not reply.partial_success.rejected_spans, reply


def send(collector, spans):
    post(collector, request(spans))
