"""The live channel: shows a viewer the steps that have not ended yet."""

from typing import Protocol

from opentelemetry.trace import SpanContext, TracerProvider

from thoughtspan._recording.rendering import Renderer


class LiveChannel(Protocol):
    def watch(self, provider: TracerProvider) -> None: ...

    def streamed(
        self, span: SpanContext, text: str, render: Renderer, *, reasoning: bool
    ) -> None: ...
