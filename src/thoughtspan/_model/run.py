"""A recorded run as readers see it: spans from any source, and the tree of steps among them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from thoughtspan._model import names
from thoughtspan._model.vocabulary import Operation, Status, ThoughtType

# For a step that another instrumentation recorded, which has an operation but no type.
_TYPE_OF_OPERATION = {
    Operation.AGENT: ThoughtType.INITIAL_PROMPT,
    Operation.WORKFLOW: ThoughtType.INITIAL_PROMPT,
    Operation.CHAT: ThoughtType.LLM_THINKING,
    Operation.TEXT_COMPLETION: ThoughtType.LLM_THINKING,
    "generate_content": ThoughtType.LLM_THINKING,
    Operation.TOOL: ThoughtType.TOOL_CALL,
    Operation.RETRIEVAL: ThoughtType.RETRIEVAL,
    Operation.SEARCH_MEMORY: ThoughtType.MEMORY,
    Operation.UPSERT_MEMORY: ThoughtType.MEMORY,
    Operation.DELETE_MEMORY: ThoughtType.MEMORY,
}


class Link(NamedTuple):
    trace_id: str
    span_id: str


class Event(NamedTuple):
    name: str
    time: int
    attributes: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Span:
    """Ids are lower-case hex, times are nanoseconds since the epoch, and arrays are lists."""

    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start: int
    end: int
    attributes: Mapping[str, Any] = field(default_factory=dict)
    links: tuple[Link, ...] = ()
    events: tuple[Event, ...] = ()
    error: bool = False
    error_message: str = ""
    service: str = ""


@dataclass(eq=False, slots=True)
class Step:
    """A span that is an agent's step. Its parent is the nearest step above it."""

    span: Span
    parent: Step | None = field(default=None, repr=False)
    children: list[Step] = field(default_factory=list, repr=False)
    causes: list[Step] = field(default_factory=list, repr=False)
    # Of this step and all inside it, each model call counted once. None is unknown.
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def id(self) -> str:
        return self.span.id

    @property
    def name(self) -> str:
        """The span's name, such as `execute_tool weather`."""
        return self.span.name

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.span.attributes

    @property
    def operation(self) -> str:
        """Empty for a turn or a graph node."""
        return self.text(names.OPERATION)

    @property
    def type(self) -> ThoughtType:
        try:
            return ThoughtType(self.text(names.TYPE))
        except ValueError:
            return _TYPE_OF_OPERATION.get(self.operation, ThoughtType.STEP)

    @property
    def status(self) -> Status:
        try:
            return Status(self.text(names.STATUS))
        except ValueError:
            return Status.FAILED if self.span.error else Status.COMPLETED

    @property
    def is_error_origin(self) -> bool:
        """Whether a failure started here, rather than passed through."""
        if self.status is not Status.FAILED:
            return False
        if isinstance(stated := self.attributes.get(names.ERROR_ORIGIN), bool):
            return stated
        return all(child.status is not Status.FAILED for child in self.children)

    @property
    def duration(self) -> int:
        return max(self.span.end - self.span.start, 0)

    def text(self, name: str) -> str:
        """A text attribute; empty if it is absent or of another type, as it may be in a file."""
        value = self.attributes.get(name)
        return value if isinstance(value, str) else ""

    def count(self, name: str) -> int | None:
        """A whole-number attribute; None if it is absent, negative or of another type."""
        value = self.attributes.get(name)
        return value if type(value) is int and value >= 0 else None


@dataclass(eq=False, slots=True)
class Run:
    """The steps of one trace, in start order. A batch, or a request across services, may have
    several roots."""

    id: str
    roots: list[Step] = field(repr=False)
    steps: list[Step] = field(repr=False)
    # None while the outermost step is missing: the run is still going, or its process was killed.
    status: Status | None
    input_tokens: int | None
    output_tokens: int | None

    @property
    def start(self) -> int:
        return self.steps[0].span.start

    @property
    def duration(self) -> int:
        return max(step.span.start + step.duration for step in self.steps) - self.start

    def walk(self) -> Iterator[tuple[int, Step]]:
        """Each step with its depth, in the order of an outline."""
        pending = [(0, root) for root in reversed(self.roots)]
        while pending:
            depth, step = pending.pop()
            yield depth, step
            pending.extend((depth + 1, child) for child in reversed(step.children))
