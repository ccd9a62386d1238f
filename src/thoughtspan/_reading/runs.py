"""Arranges spans into runs. Nothing here recurses, since a trace may be of any depth."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from thoughtspan._model import names
from thoughtspan._model.run import Link, Run, Span, Step
from thoughtspan._model.vocabulary import Status


def build_runs(spans: Iterable[Span]) -> list[Run]:
    """One run for each trace that has a step, oldest first, whatever the order of the spans."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        copies = (traces[span.trace_id].get(span.id, span), span)
        # Of two copies, the later and fuller one: a backend may have dropped attributes.
        traces[span.trace_id][span.id] = max(copies, key=lambda s: (s.end, len(s.attributes)))
    steps = {
        Link(span.trace_id, span.id): Step(span)
        for trace in traces.values()
        for span in trace.values()
        if names.TYPE in span.attributes or names.OPERATION in span.attributes
    }
    by_trace: dict[str, list[Step]] = defaultdict(list)
    for step in sorted(steps.values(), key=_start_order):
        step.causes = [steps[link] for link in _links(step.span) if link in steps]
        by_trace[step.span.trace_id].append(step)
    return [_run(trace_id, own, traces[trace_id]) for trace_id, own in by_trace.items()]


def _start_order(step: Step) -> tuple[int, int, str, str]:
    # The index only breaks ties, because each outermost step starts its own sequence.
    return step.span.start, step.count(names.INDEX) or 0, step.span.trace_id, step.id


def _links(span: Span) -> Iterable[Link]:
    ids = span.attributes.get(names.CAUSED_BY)
    stated = [Link(span.trace_id, str(id_)) for id_ in ids] if isinstance(ids, list) else []
    return dict.fromkeys([*span.links, *stated])


def _run(trace_id: str, steps: list[Step], spans: Mapping[str, Span]) -> Run:
    _find_parents(steps, spans)
    _break_cycles(steps)
    roots: list[Step] = []
    for step in steps:
        (step.parent.children if step.parent else roots).append(step)
    run = Run(trace_id, roots, steps, _status(roots), None, None)
    for _, step in reversed(list(run.walk())):
        step.input_tokens = _usage(step, names.INPUT_TOKENS, "input_tokens")
        step.output_tokens = _usage(step, names.OUTPUT_TOKENS, "output_tokens")
    run.input_tokens = _total(roots, "input_tokens")
    run.output_tokens = _total(roots, "output_tokens")
    return run


def _find_parents(steps: list[Step], spans: Mapping[str, Span]) -> None:
    nearest: dict[str, Step | None] = {step.id: step for step in steps}
    for step in steps:
        passed = []
        above = step.span.parent_id or ""
        while above in spans and above not in nearest:
            nearest[above] = None  # Ends the climb if these spans form a cycle.
            passed.append(above)
            above = spans[above].parent_id or ""
        step.parent = nearest.get(above)
        nearest.update(dict.fromkeys(passed, step.parent))


def _break_cycles(steps: list[Step]) -> None:
    """Make a root of the step by which each cycle is first entered."""
    reached_from: dict[Step, Step] = {}
    for start in steps:
        step: Step | None = start
        while step and step not in reached_from:
            reached_from[step] = start
            step = step.parent
        if step and reached_from[step] is start:
            step.parent = None


def _usage(step: Step, attribute: str, total: str) -> int | None:
    """Usage inside usage is the same call again, as a provider's own instrumentation reports it."""
    own = step.count(attribute)
    return _total(step.children, total) if own is None else own


def _total(steps: list[Step], total: str) -> int | None:
    known = [count for step in steps if (count := getattr(step, total)) is not None]
    return sum(known) if known else None


def _status(roots: list[Step]) -> Status | None:
    # An outermost step has index 0. Any other root has lost a span above it, which leaves the
    # outcome unknown unless it started within the time of the outermost steps.
    outermost = [root for root in roots if not root.count(names.INDEX)]
    if not outermost or roots[-1].span.start > max(r.span.start + r.duration for r in outermost):
        return None
    if roots[0].span.start < outermost[0].span.start:
        return None
    causes = {cause for root in outermost for cause in root.causes}
    # A pause is over once a later root has resumed it.
    found = {r.status for r in outermost if not (r.status is Status.WAITING and r in causes)}
    worst_first = (Status.FAILED, Status.WAITING, Status.CANCELLED)
    return next((status for status in worst_first if status in found), Status.COMPLETED)
