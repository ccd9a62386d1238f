"""Counts steps on the meter provider. Every step counts, sampled or not."""

import time
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from opentelemetry import metrics as api
from opentelemetry.metrics import MeterProvider, Observation

from thoughtspan._model import VERSION, names
from thoughtspan._model import metrics as catalogue
from thoughtspan._model.metrics import Metric
from thoughtspan._model.vocabulary import Operation, Status
from thoughtspan._recording.guard import guarded

if TYPE_CHECKING:
    from thoughtspan._recording.steps import Step

OTHER = "_OTHER"
MAX_VALUES = 200  # Per label; later ones become OTHER.
_MAX_REPEAT = 3
_DURATIONS = {
    Operation.AGENT: catalogue.AGENT_DURATION,
    Operation.WORKFLOW: catalogue.AGENT_DURATION,
    Operation.CHAT: catalogue.MODEL_DURATION,
    Operation.TEXT_COMPLETION: catalogue.MODEL_DURATION,
    Operation.TOOL: catalogue.TOOL_DURATION,
    Operation.RETRIEVAL: catalogue.RETRIEVAL_DURATION,
}
_NAME_LABELS = {
    Operation.CHAT: names.REQUEST_MODEL,
    Operation.TEXT_COMPLETION: names.REQUEST_MODEL,
    Operation.TOOL: names.TOOL_NAME,
    Operation.RETRIEVAL: names.DATA_SOURCE,
}
_AMOUNTS = {
    names.INPUT_TOKENS: catalogue.INPUT_TOKENS,
    names.OUTPUT_TOKENS: catalogue.OUTPUT_TOKENS,
    names.CACHE_READ_TOKENS: catalogue.CACHE_READ_TOKENS,
    names.CACHE_WRITE_TOKENS: catalogue.CACHE_WRITE_TOKENS,
    names.REASONING_TOKENS: catalogue.REASONING_TOKENS,
    names.COST: catalogue.COST,
    names.TIME_TO_FIRST_CHUNK: catalogue.FIRST_CHUNK,
}


class Metrics:
    def __init__(self, provider: MeterProvider) -> None:
        self.stall_seconds = 0.0
        self._meter = provider.get_meter("thoughtspan", VERSION)
        self._writers: dict[str, Any] = {}
        self._values: dict[str, set[str]] = {}
        self._open: dict[int, weakref.ref[Step]] = {}
        self._stalled: set[tuple[tuple[str, Any], ...]] = set()
        stalled = catalogue.STALLED
        self._meter.create_observable_gauge(
            stalled.name, [self._observe_stalled], stalled.unit, stalled.description
        )

    def started(self, step: "Step") -> None:
        self._open[id(step)] = weakref.ref(step)

    @guarded
    def ended(self, step: "Step", outcome: Mapping[str, Any], at: int) -> None:
        self._open.pop(id(step), None)
        labels = self._labels(step)
        labels[names.STATUS] = outcome[names.STATUS]
        if names.ERROR_TYPE in outcome:
            labels[names.ERROR_TYPE] = self._bounded(names.ERROR_TYPE, outcome[names.ERROR_TYPE])
        seconds = (at - step.started) / 1e9
        self._write(_DURATIONS.get(step.operation, catalogue.STEP_DURATION), seconds, labels, step)
        if step.parent is None:
            self._write(catalogue.RUN_DURATION, seconds, labels, step)
        if outcome[names.STATUS] != Status.FAILED or outcome.get(names.ERROR_ORIGIN):
            self._write(catalogue.STEPS, 1, labels, step)
        if step.repeat:
            labels[names.REPEAT] = min(step.repeat, _MAX_REPEAT)
            self._write(catalogue.REPEATS, 1, labels, step)
        if _NAME_LABELS.get(step.operation) == names.REQUEST_MODEL:
            labels[names.TOKEN_MODALITY] = "unknown"
            for name, metric in _AMOUNTS.items():
                if amount := outcome.get(name):
                    self._write(metric, amount, labels, step)
            if step.unpriced:
                self._write(catalogue.UNPRICED, 1, labels, step)

    def _labels(self, step: "Step") -> dict[str, Any]:
        operation = step.operation
        labels = {names.TYPE: step.type.value, names.OPERATION: operation.value}
        if step.agent:
            labels[names.AGENT_NAME] = self._bounded(names.AGENT_NAME, step.agent)
        if step.provider:
            labels[names.PROVIDER] = self._bounded(names.PROVIDER, step.provider)
        if operation is Operation.TURN or not step.name:
            labels[names.NAME] = operation.value
        else:
            name = OTHER if step.invented else self._bounded(operation, step.name)
            labels[names.NAME] = labels[_NAME_LABELS.get(operation, names.NAME)] = name
        return labels

    def _bounded(self, label: str, value: str) -> str:
        known = self._values.setdefault(label, set())
        if value not in known:
            if len(known) >= MAX_VALUES:
                return OTHER
            known.add(value)
        return value

    def _write(
        self, metric: Metric, amount: float, labels: Mapping[str, Any], step: "Step"
    ) -> None:
        if (write := self._writers.get(metric.name)) is None:
            described = (metric.name, metric.unit, metric.description)
            if metric.buckets:
                write = self._meter.create_histogram(
                    *described, explicit_bucket_boundaries_advisory=metric.buckets
                ).record
            else:
                write = self._meter.create_counter(*described).add
            self._writers[metric.name] = write
        # The step's context makes its span the exemplar.
        write(amount, {key: labels[key] for key in metric.labels if key in labels}, step.context)

    def _observe_stalled(self, _: object) -> Iterator[Observation]:
        steps = []
        for key, reference in self._open.copy().items():
            if (step := reference()) is not None:
                steps.append(step)
            elif self._open.get(key) is reference:
                self._open.pop(key, None)
        # Only the innermost: the steps around a hanging tool are merely waiting for it.
        waiting = {id(step.parent) for step in steps}
        before = time.time_ns() - self.stall_seconds * 1e9
        counts = Counter(
            tuple(
                item for item in self._labels(step).items() if item[0] in catalogue.STALLED.labels
            )
            for step in steps
            if id(step) not in waiting and step.active_at < before
        )
        # A series that merely stopped would keep its last value downstream.
        self._stalled.update(counts)
        for labels in self._stalled.copy():
            yield Observation(counts[labels], dict(labels))


# One per provider for good: the SDK ignores a second gauge of the same name.
_made: list[tuple[MeterProvider, Metrics]] = []


def on(provider: MeterProvider | None) -> Metrics | None:
    """The metrics of this provider, or else the global one; None if it would discard them."""
    provider = provider or api.get_meter_provider()
    for known, metrics in _made:
        if known is provider:
            return metrics
    if (
        isinstance(provider, api.NoOpMeterProvider)
        or type(provider).__name__ == "_ProxyMeterProvider"
    ):
        return None
    _made.append((provider, Metrics(provider)))
    return _made[-1][1]
