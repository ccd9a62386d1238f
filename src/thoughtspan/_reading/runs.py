"""Arranges spans into whole runs."""

from collections import defaultdict
from collections.abc import Iterable

from thoughtspan._model import names
from thoughtspan._model.run import Link, Run, Span, Step
from thoughtspan._reading.totals import Totals
from thoughtspan._reading.tree import Tree


def build_runs(spans: Iterable[Span]) -> list[Run]:
    """One run for each trace that has a step, oldest first, whatever the order of the spans."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        other = traces[span.trace_id].setdefault(span.id, span)
        if other is not span and precedence(span) > precedence(other):
            traces[span.trace_id][span.id] = span
    runs = [
        _run(trace_id, steps)
        for trace_id, trace in traces.items()
        if (steps := Tree().add(trace.values()))
    ]
    known = {Link(run.id, step.id): step for run in runs for step in run.steps}
    for step in known.values():
        step.causes = [known[link] for link in step.links if link in known]
    return sorted(runs, key=lambda run: (run.steps[0].order[:2], run.id))


def precedence(span: Span) -> tuple[bool, int, int, int]:
    """Of two copies, the later and fuller one counts: a backend may have dropped attributes."""
    revision = 0 if span.end else Step(span).count(names.LIVE_REVISION) or 0
    return span.is_step, span.end, revision, len(span.attributes)


def total(counts: Iterable[int | None]) -> int | None:
    """Unknown, not 0, if no count is known."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _run(trace_id: str, steps: list[Step]) -> Run:
    steps.sort(key=lambda step: step.order)
    roots: list[Step] = []
    for step in steps:
        (step.parent.children if step.parent else roots).append(step)
    totals = Totals()
    totals.update(steps)
    run = Run(trace_id, roots, steps, totals.status, totals.input_tokens, totals.output_tokens)
    for _, step in reversed(list(run.walk())):
        step.input_tokens = step.count(names.INPUT_TOKENS)
        step.output_tokens = step.count(names.OUTPUT_TOKENS)
        if step.children and step.input_tokens is None:
            step.input_tokens = total(child.input_tokens for child in step.children)
        if step.children and step.output_tokens is None:
            step.output_tokens = total(child.output_tokens for child in step.children)
    return run
