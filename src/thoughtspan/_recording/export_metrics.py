"""A periodic metric reader that keeps its deadlines and gives up on a receiver without metrics."""

import threading
import time
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, MetricsData

from thoughtspan._recording.export_sender import NO_ROUTE, Sender
from thoughtspan._recording.export_worker import EXIT_SECONDS, Worker, at_fork
from thoughtspan._recording.guard import guarded, warn_once


class ExportReader(MetricReader):
    def __init__(self, sender: Sender, interval: float = 60.0) -> None:
        # Read as the SDK's own periodic reader does; there is no public name for them.
        super().__init__(
            getattr(sender.exporter, "_preferred_temporality", None),
            getattr(sender.exporter, "_preferred_aggregation", None),
        )
        self._sender = sender
        self._collecting = threading.RLock()
        self._data: MetricsData | None = None
        self._busy = self._refused = self._restarting = False
        self.worker = Worker("thoughtspan-metrics", interval, self._export)

    def start(self, provider: MeterProvider) -> None:
        self._provider = provider
        self.worker.start()
        # A fork in mid-collection would leave the SDK's locks held in the child.
        at_fork(before=self._pause, after_in_parent=self._resume, after_in_child=self._restart)

    def _pause(self) -> None:
        self._collecting.acquire()

    def _resume(self) -> None:
        self._collecting.release()

    def _restart(self) -> None:
        self._collecting = threading.RLock()
        self._busy = False
        self.worker.start()
        # Start from zero, or every child would report its parent's counts again.
        if hasattr(self._provider, "remove_metric_reader"):
            self._restarting = True
            self._provider.remove_metric_reader(self)
            self._provider.add_metric_reader(self)
            self._restarting = False

    def _receive_metrics(
        self, metrics_data: MetricsData, timeout_millis: float = 10_000, **kwargs: Any
    ) -> None:
        self._data = metrics_data

    def _export(self) -> None:
        if self._refused:
            return
        with self._collecting:
            self.collect()
            data, self._data = self._data, None
        if data is None:
            return
        self._busy = True
        sent = self._sender.send(data)
        self._busy = False
        if not sent and self._sender.reason in NO_ROUTE:
            self._refused = True
            warn_once(
                f"{self._sender.place} takes no metrics, so none will be sent. That is normal "
                "for Jaeger or Tempo; OTEL_METRICS_EXPORTER=none hides this line"
            )
        elif not sent:
            self._sender.complain()

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        return self.worker.wait(time.monotonic() + timeout_millis / 1000)

    def shutdown(self, timeout_millis: float = 30_000, **kwargs: Any) -> None:
        if not self._restarting:
            self.close(time.monotonic() + min(timeout_millis / 1000, EXIT_SECONDS))

    def close(self, deadline: float) -> None:
        if self.worker.stopped:
            return
        done = self.worker.wait(deadline)
        self.worker.stop()
        if done:
            guarded(self._sender.close)()
        elif self._busy:
            self._sender.complain()
