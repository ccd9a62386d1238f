"""Who handed off to whom in a run, how often and why."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from thoughtspan._model import names
from thoughtspan._model.run import Run, Step
from thoughtspan._model.vocabulary import Operation
from thoughtspan._reading import content
from thoughtspan._reading.runs import total
from thoughtspan._viewer.shapes import Agent, Agents, Edge, Handoff
from thoughtspan._viewer.store.rows import label, line, milliseconds

_Mode = Literal["pass_control", "return_to_caller"]


def agents_of(run: Run) -> Agents:
    edges: dict[tuple[str, str, _Mode], list[Handoff]] = defaultdict(list)

    def connect(source: str, target: str, mode: _Mode, step: Step, time: int, why: str) -> None:
        handoff: Handoff = {"step": step.id, "time": milliseconds(time), "reason": line(why)}
        edges[source, target, mode].append(handoff)

    for step in run.steps:
        for source, target in _passes(step):
            reason = step.text(names.HANDOFF_REASON)
            connect(source, target, "pass_control", step, step.span.start + step.duration, reason)
    parties = {name for source, target, _ in edges for name in (source, target)}

    # Each step counts for the innermost agent around it.
    owners: dict[Step | None, Step | None] = {}
    times: dict[str, list[Step]] = defaultdict(list)
    owned: dict[str, list[Step]] = defaultdict(list)
    for _, step in run.walk():
        owner = caller = owners.get(step.parent)
        if _is_party(step, parties) and not _is_wrapped_by(step, caller):
            owner = step
            times[_name(step)].append(step)
            if caller and step.operation == Operation.AGENT and not _was_handed(step):
                why = content.asked(step)
                connect(_name(caller), _name(step), "return_to_caller", step, step.span.start, why)
        owners[step] = owner
        if owner:
            owned[_name(owner)].append(step)

    known = sorted(times, key=lambda name: min(step.order for step in times[name]))
    shown: list[Edge] = [
        {"source": s, "target": t, "mode": m, "handoffs": sorted(each, key=lambda h: h["time"])}
        for (s, t, m), each in edges.items()
    ]
    return {
        "agents": [_agent(n, times[n], owned[n]) for n in [*known, *sorted(parties - {*known})]],
        "edges": sorted(shown, key=lambda edge: edge["handoffs"][0]["time"]),
    }


def _name(step: Step) -> str:
    return label(step) or line(step.agent) or "agent"


def _passes(step: Step) -> Iterator[tuple[str, str]]:
    if step.text(names.TRANSFER_MODE) != "return_to_caller":
        source = line(step.text(names.HANDOFF_FROM) or step.agent) or "agent"
        for target in filter(None, step.text(names.TRANSFER_TARGET).split(", ")):
            yield source, line(target)


def _is_party(step: Step, parties: set[str]) -> bool:
    if step.operation in ("", Operation.WORKFLOW):
        return label(step) in parties
    return step.operation == Operation.AGENT


def _is_wrapped_by(step: Step, caller: Step | None) -> bool:
    """A graph node that only runs the agent of its name is one time, not two."""
    return caller is not None and caller is step.parent and _name(caller) == _name(step)


def _was_handed(step: Step) -> bool:
    return any(any(_passes(cause)) for cause in step.causes)


def _agent(name: str, times: list[Step], owned: list[Step]) -> Agent:
    return {
        "name": name,
        "steps": [step.id for step in sorted(times, key=lambda step: step.order)],
        "duration": milliseconds(sum(step.duration for step in times)),
        "failed_steps": sum(step.is_error_origin for step in owned),
        "input_tokens": total(step.own_input_tokens for step in owned),
        "output_tokens": total(step.own_output_tokens for step in owned),
    }
