"""Builds exporters, and the processor and readers around them, from the environment."""

import functools
import importlib
from importlib.metadata import entry_points
from typing import Any

from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.trace import SpanProcessor, SynchronousMultiSpanProcessor

from thoughtspan._recording.export import ExportProcessor
from thoughtspan._recording.export_metrics import ExportReader
from thoughtspan._recording.export_sender import Sender
from thoughtspan._recording.guard import warn_once
from thoughtspan._setup.environment import GRPC, Environment, Target

_OTLP_EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}


def combined(processors: list[ExportProcessor]) -> SpanProcessor:
    if len(processors) == 1:
        return processors[0]
    several = SynchronousMultiSpanProcessor()  # type: ignore[no-untyped-call]
    for processor in processors:
        several.add_span_processor(processor)
    return several


def span_exports(environment: Environment, meters: MeterProvider | None) -> list[ExportProcessor]:
    values = environment.values
    tuning: dict[str, Any] = {}
    if size := values.get("OTEL_BSP_MAX_QUEUE_SIZE"):
        tuning["max_queue"] = int(size)
    if size := values.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"):
        tuning["max_batch"] = int(size)
    if millis := values.get("OTEL_BSP_SCHEDULE_DELAY"):
        tuning["delay"] = float(millis) / 1000
    return [ExportProcessor(each, meters, **tuning) for each in _senders(environment, "traces")]


def metric_readers(environment: Environment) -> list[MetricReader]:
    interval = float(environment.values.get("OTEL_METRIC_EXPORT_INTERVAL", 60_000)) / 1000
    return [
        # An entry point may be a reader in its own right, as Prometheus's is.
        each.exporter if isinstance(each.exporter, MetricReader) else ExportReader(each, interval)
        for each in _senders(environment, "metrics")
    ]


def _senders(environment: Environment, signal: str) -> list[Sender]:
    senders = []
    for target in environment.targets(signal):
        try:
            senders.append(sender(environment, target))
        except Exception as error:  # Its message may quote credentials.
            warn_once(f"cannot set up {signal} for {target.place}: {type(error).__name__}")
    return senders


def sender(environment: Environment, target: Target, **arguments: Any) -> Sender:
    return Sender(functools.partial(_exporter, environment, target, arguments), target.place)


def _exporter(environment: Environment, target: Target, arguments: dict[str, Any]) -> Any:
    with environment.corrected():
        if not target.endpoint:
            return plugin(f"opentelemetry_{target.signal}_exporter", target.name)()
        module, name = _OTLP_EXPORTERS[target.signal]
        transport = "grpc" if target.protocol == GRPC else "http"
        home = importlib.import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}")
        if target.protocol == GRPC:
            arguments = {**_grpc_compression(environment, target), **arguments}
        return getattr(home, name)(endpoint=target.endpoint, **arguments)


def _grpc_compression(environment: Environment, target: Target) -> dict[str, Any]:
    """The SDK's gRPC exporter raises on the standard value `none`."""
    kinds = importlib.import_module("grpc").Compression
    shared = environment.values.get("OTEL_EXPORTER_OTLP_COMPRESSION")
    own = environment.values.get(f"OTEL_EXPORTER_OTLP_{target.signal.upper()}_COMPRESSION", shared)
    return {"compression": kinds.Gzip if own == "gzip" else kinds.NoCompression}


def plugin(group: str, name: str) -> Any:
    return entry_points(group=group)[name].load()
