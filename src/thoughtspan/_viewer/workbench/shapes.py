"""What the workbench's routes take and answer."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

TurnStatus = Literal[
    "running", "waiting", "stopping", "completed", "failed", "cancelled", "timed_out"
]


class AttachedAgent(TypedDict):
    """`error` says why it `failed`; the next prompt starts it again. With `remembers`, a follow-up
    turn knows the turns before it. `examples` are prompts to try."""

    name: str
    status: Literal["starting", "ready", "failed"]
    error: str | None
    remembers: bool
    examples: list[str]


class Workbench(TypedDict):
    """`agent` is null without `serve --agent`. `time_limit` is in milliseconds, for each turn."""

    agent: AttachedAgent | None
    running: int
    max_runs: int
    time_limit: float


class NewTurn(TypedDict):
    """Name a `conversation` for a follow-up turn."""

    prompt: str
    conversation: NotRequired[str | None]


class BranchOrigin(TypedDict):
    """The run and the step that were branched from. A branch from the start has no step."""

    branch_of: str | None
    branch_step: str | None


class Turn(BranchOrigin):
    """A prompt and its answer. `id` is its first run's. Each answered interrupt adds one to `runs`.
    `answer` is redacted, and grows while a model writes. `waiting` is for an interrupt's answer.
    `error` says why it did not complete."""

    id: str
    conversation: str
    runs: list[str]
    prompt: str
    answer: str
    status: TurnStatus
    error: str | None
    start: float


class Thread(TypedDict):
    """Turns, oldest first. Pass `revision` as `after` to wait for a change."""

    id: str
    revision: int
    turns: list[Turn]


class ThreadSummary(TypedDict):
    """The first turn's prompt and start, and the last turn's status."""

    id: str
    prompt: str
    start: float
    status: TurnStatus
    turns: int


class ThreadList(TypedDict):
    conversations: list[ThreadSummary]


class NewBranch(TypedDict):
    """Either a `prompt`, to run again from the start, or the `step` to run again from."""

    prompt: NotRequired[str | None]
    step: NotRequired[str | None]


class BranchTool(TypedDict):
    step: str
    name: str


class Branching(BranchOrigin):
    """`branch_of` and `branches` link runs. The rest is about a new branch, from the start or from
    the step that was asked about: `refusal` says why there can be none, `reused` are the tool calls
    that will not run again, and `again` those that may. `prompt` is the one to edit."""

    branches: list[str]
    conversation: str | None
    prompt: str
    refusal: str | None
    reused: list[BranchTool]
    again: list[BranchTool]
