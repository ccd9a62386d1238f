"""What a span must say for the workbench to branch its run, and where a branch came from."""

from collections.abc import Sequence

from opentelemetry.trace import Span, SpanContext

from thoughtspan._model import names


def ran_in(span: Span, tasks: Sequence[str]) -> None:
    span.set_attribute(names.TASKS, tasks)


def branched(root: Span, run: str, span: str, *, from_step: bool) -> None:
    root.set_attribute(names.BRANCH_RUN, run)
    if from_step:
        root.set_attribute(names.BRANCH_STEP, span)
    root.add_link(SpanContext(int(run, 16), int(span, 16), is_remote=True))
