"""Capture runs in a test, and assert on their tree."""

import contextlib
from collections.abc import Iterator
from typing import Any, Unpack

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, ParentBased

from thoughtspan._model import settings
from thoughtspan._reading.outline import outline
from thoughtspan._reading.sdk import from_sdk
from thoughtspan._reading.thoughts import thoughts
from thoughtspan._recording.recorder import Recorder
from thoughtspan._setup.instrumentor import activate

__all__ = ["Capture", "capture"]
_THOUGHT_KEYS = (
    "id",
    "parent_id",
    "timestamp",
    "type",
    "status",
    "content",
    "agent_id",
    "step_index",
)


class Capture:
    """The spans that have ended since `capture()` was entered."""

    def __init__(self) -> None:
        self._exporter = InMemorySpanExporter()
        #: Give this to other instrumentations to see their spans in the tree too.
        self.tracer_provider = TracerProvider(ParentBased(ALWAYS_ON), shutdown_on_exit=False)
        self.tracer_provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    @property
    def spans(self) -> list[ReadableSpan]:
        """In start order."""
        return sorted(self._exporter.get_finished_spans(), key=lambda span: span.start_time or 0)

    def thoughts(self) -> list[dict[str, Any]]:
        """Each has an id, parent_id, timestamp, type, status, content, agent_id and step_index."""
        found = thoughts([from_sdk(span) for span in self.spans])
        return [{key: getattr(each, key) for key in _THOUGHT_KEYS} for each in found]

    def tree(self, *, ordered: bool = True) -> str:
        """One indented line per span, with nothing that changes from run to run.

        Tools that one reply asked for are sorted by name. Where other branches run in parallel,
        pass `ordered=False` to sort all siblings.
        """
        return outline([from_sdk(span) for span in self.spans], ordered=ordered)


@contextlib.contextmanager
def capture(**options: Unpack[settings.Options]) -> Iterator[Capture]:
    """Record in memory, in every thread, and export nothing. Content is at `step` by default."""
    loaded, problems = settings.load({"content": "step", **options}, {})
    if problems:
        raise ValueError("; ".join(problems))
    captured = Capture()
    before = activate(Recorder(loaded, captured.tracer_provider, NoOpMeterProvider()))
    try:
        yield captured
    finally:
        activate(before)
