"""An open step, as the viewer is told of it."""

import time
import weakref
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from thoughtspan._model import names
from thoughtspan._recording.live.text import StreamedText


class OpenStep:
    """Snapshots are made at the moment of sending, so they coalesce and take no room in a queue."""

    __slots__ = ("_links", "reasoning", "revision", "sent", "span", "text")

    def __init__(self, span: ReadableSpan) -> None:
        self.span = weakref.ref(span)
        # Reading them takes a lock, which our thread must not hold when another one forks.
        self._links = span.links
        self.text: StreamedText | None = None
        self.reasoning: StreamedText | None = None
        self.revision = 0
        self.sent: dict[str, Any] | None = None

    def snapshot(self, span: ReadableSpan) -> ReadableSpan | None:
        """None if there is nothing new to tell."""
        live: Any = span.attributes
        attributes = live.copy()  # In one go, since the agent's thread may be adding to them.
        if names.STATUS in attributes:  # It is ending.
            return None
        for stream in (self.text, self.reasoning):
            if stream and (shown := stream.shown()):
                attributes[names.LIVE_TEXT] = shown
                break
        if attributes == self.sent:
            return None
        self.sent = attributes
        self.revision += 1
        heard = {names.LIVE_TIME: time.time_ns()} if names.LIVE_TEXT in attributes else {}
        return ReadableSpan(
            span.name,
            span.context,
            span.parent,
            span.resource,
            {**attributes, **heard, names.LIVE_REVISION: self.revision},
            links=self._links,
            kind=span.kind,
            start_time=span.start_time,
            end_time=0,
            instrumentation_scope=span.instrumentation_scope,
        )
