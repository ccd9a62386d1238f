"""Works out from a stored run what a branch of it reuses, and what it runs again."""

import contextlib
from dataclasses import dataclass, field

from fastapi import HTTPException

from thoughtspan._model import names
from thoughtspan._model import workbench as wire
from thoughtspan._model.run import Run, Step, Unended
from thoughtspan._model.vocabulary import Operation, Status, ThoughtType
from thoughtspan._reading import content
from thoughtspan._viewer.api import stored_run
from thoughtspan._viewer.context import Context
from thoughtspan._viewer.store.rows import label
from thoughtspan._viewer.workbench import shapes

_MAX_HOPS = 100
_MAX_BRANCHES = 200
_SAME_NODE = (
    "The tool {} ran earlier in the same graph node, and a node is saved only as a whole. "
    "Branch from that node, or from a later one."
)


@dataclass
class Plan:
    fork: wire.Fork
    refusal: str | None = None
    reused: list[Step] = field(default_factory=list)
    again: list[Step] = field(default_factory=list)


def thread_of(run: Run) -> str | None:
    thread = run.roots[0].text(names.CONVERSATION_ID)
    return thread if thread.startswith(wire.THREAD_PREFIX) else None


def origin_of(run: Run) -> shapes.BranchOrigin | None:
    root = run.roots[0]
    if original := root.text(names.BRANCH_RUN):
        return {"run": original, "step": root.text(names.BRANCH_STEP) or None}
    return None


def branches_of(context: Context, id: str) -> list[str]:
    query = "SELECT id FROM runs WHERE branch_of = ? ORDER BY start LIMIT ?"
    with context.database.reading() as db:
        return [row[0] for row in db.execute(query, (id, _MAX_BRANCHES))]


def first_of(context: Context, run: Run) -> Run:
    """The run that was given the prompt, which one that resumes or branches from a step was not."""
    with contextlib.suppress(HTTPException):  # It was deleted.
        for _ in range(_MAX_HOPS):
            origin = origin_of(run)
            earlier = [trace for trace, _ in run.roots[0].links if trace != run.id]
            if not earlier or (origin and not origin["step"]):
                break
            run = stored_run(context, earlier[0])
    return run


def prompt_of(run: Run) -> str:
    return content.asked(run.roots[0])


def is_follow_up(context: Context, run: Run) -> bool:
    query = "SELECT id FROM runs WHERE conversation = ? ORDER BY start LIMIT 1"
    with context.database.reading() as db:
        first = db.execute(query, (thread_of(run),)).fetchone()
    return first is not None and first[0] != run.id


def as_tools(steps: list[Step]) -> list[shapes.BranchTool]:
    return [{"step": step.id, "name": label(step)} for step in steps]


def plan(run: Run, step_id: str | None, agent: wire.Ready | None) -> Plan:
    tools = [step for step in run.steps if step.operation == Operation.TOOL]
    root, thread = run.roots[0], thread_of(run)
    step = next((each for each in run.steps if each.id == step_id), None)
    if step_id and step is None:
        raise HTTPException(404, f"The store has no step {step_id} in run {run.id}.")
    if step is None:
        fork = wire.Fork(run=run.id, span=root.id, thread=thread, time=run.start + run.duration)
        made = Plan(fork, again=tools)
    else:
        made = _from_step(run, step, tools)
    made.refusal = _refusal(run, step, agent) or made.refusal
    return made


def _refusal(run: Run, step: Step | None, agent: wire.Ready | None) -> str | None:
    if agent is None:
        return "No agent is attached. Start the viewer with --agent MODULE:OBJECT."
    if (name := run.roots[0].text(names.NAME)) and name != agent.name:
        return f"This is a run of {name}, and the attached agent is {agent.name}."
    if step is None:
        return None
    if not agent.has_checkpointer:
        return "A branch from a step needs a graph with a checkpointer. Edit the prompt instead."
    if thread_of(run) is None:
        return "Only a run that the workbench started can be branched from a step."
    if run.status in (None, Unended.ACTIVE):
        return "This run has not ended. Wait for it, or cancel it."
    if step.parent is None:
        return "This step is the whole run. Branch with a prompt to run all of it again."
    if step.type is ThoughtType.HUMAN and not _tasks(step):
        return "A decision cannot be run again. Branch from the step that asked for it."
    return None


def _tasks(step: Step) -> list[str]:
    found = step.attributes.get(names.TASKS)
    return [str(each) for each in found] if isinstance(found, list) else []


def _from_step(run: Run, step: Step, tools: list[Step]) -> Plan:
    """LangGraph saves what a task gave, so a task is reused or run again as a whole."""
    around, above = set(), step.parent
    while above is not None:
        around.add(above)
        above = above.parent
    earlier = [tool for tool in tools if tool.order < step.order and tool not in around]
    reused = [tool for tool in earlier if tool.status is Status.COMPLETED]
    held = {task for tool in reused for task in _tasks(tool)[-1:]}
    later = {task for each in run.steps if each.order >= step.order for task in _tasks(each)}
    # A parallel task that had called a tool by then keeps its result, whatever it did later.
    again = later - held
    fork = wire.Fork(
        run=run.id,
        span=step.id,
        thread=thread_of(run),
        time=step.span.start,
        from_step=True,
        again=sorted(again),
        reused=[_tasks(tool) for tool in reused],
    )
    own = set(_tasks(step))
    shared = next((tool for tool in reused if own.intersection(_tasks(tool)[-1:])), None)
    refusal = None if shared is None else _SAME_NODE.format(label(shared))
    safe = set(reused)
    repeated = [t for t in tools if t not in safe and not held.intersection(_tasks(t)[-1:])]
    # An earlier failure is repeated only if it ended the run, and so left no result.
    repeated = [t for t in repeated if t.order >= step.order or t in around or _left_nothing(t)]
    return Plan(fork, refusal, reused, repeated)


def _left_nothing(tool: Step) -> bool:
    return tool.parent is not None and tool.parent.status is not Status.COMPLETED
