"""Traffic for a collector: the demo's trip, recorded once and copied under new trace ids."""

import os
from functools import cache
from urllib.request import ProxyHandler, Request, build_opener

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from tests.e2e import servers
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


def failing(run, at=-1):
    run[at].status.code = Status.STATUS_CODE_ERROR
    return run


def padded(run, size):
    """Each span gains `size` bytes that hardly compress, in attributes of 32,000 bytes."""
    for span in run:
        for n in range(size // 32_000):
            span.attributes.add(key=f"padding.{n}").value.bytes_value = os.urandom(32_000)
    return run


def request(spans, service="copied-runs"):
    """An OTLP request's bytes."""
    source = _recorded().resource_spans[0]
    message = ExportTraceServiceRequest()
    resource = message.resource_spans.add(resource=source.resource)
    for attribute in resource.resource.attributes:
        if attribute.key == "service.name":
            attribute.value.string_value = service
    resource.scope_spans.add(scope=source.scope_spans[0].scope, spans=spans)
    return message.SerializeToString()


def send(collector, spans, service="copied-runs", timeout=30):
    """Returns only if the collector acknowledged every span."""
    headers = {"Content-Type": "application/x-protobuf"}
    call = Request(f"{collector.http}/v1/traces", request(spans, service), headers)
    with build_opener(ProxyHandler({})).open(call, timeout=timeout) as response:
        reply = ExportTraceServiceResponse.FromString(response.read())
    assert not reply.partial_success.rejected_spans, reply


def ids(spans):
    return {span.span_id.hex() for span in spans}


def arrived(jaeger, run):
    return {span.id for span in jaeger.spans(run[0].trace_id.hex())}


def wait_until_whole(jaeger, *runs, seconds=30):
    """Jaeger has these spans of each run's trace, and no others."""
    for run in runs:
        servers.wait_for(
            lambda run=run: arrived(jaeger, run) == ids(run),
            lambda run=run: f"{len(run)} spans; there are {len(arrived(jaeger, run))}",
            seconds,
        )
