"""A run as JSON, for programs."""

from typing_extensions import TypedDict  # Before Python 3.12, Pydantic needs this one.

from thoughtspan._model.run import Run, Unended
from thoughtspan._model.vocabulary import Status, ThoughtType
from thoughtspan._reading.thoughts import thoughts_of

UNFINISHED = "unfinished"


class ExportedThought(TypedDict):
    """`timestamp` is in nanoseconds since 1970."""

    id: str
    parent_id: str | None
    type: ThoughtType
    status: Status | Unended
    agent_id: str
    step_index: int
    timestamp: int
    content: str
    name: str


class ExportedRun(TypedDict):
    """The status is one that a thought can have, or `unfinished`."""

    id: str
    status: str
    input_tokens: int | None
    output_tokens: int | None
    thoughts: list[ExportedThought]


def as_json(run: Run) -> ExportedRun:
    return {
        "id": run.id,
        "status": run.status or UNFINISHED,
        "input_tokens": run.input_tokens,
        "output_tokens": run.output_tokens,
        "thoughts": [
            {
                "id": thought.id,
                "parent_id": thought.parent_id,
                "type": thought.type,
                "status": thought.status,
                "agent_id": thought.agent_id,
                "step_index": thought.step_index,
                "timestamp": thought.timestamp,
                "content": thought.content,
                "name": thought.step.name,
            }
            for thought in thoughts_of(run)
        ],
    }
