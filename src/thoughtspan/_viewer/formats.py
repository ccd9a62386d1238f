"""Makes each export, for the command and the download route alike.

It is here because two of them show what the viewer works out. Only `html` needs its extra.
"""

from collections import Counter
from typing import Protocol

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from thoughtspan._model.run import Run
from thoughtspan._reading.exports import (
    activity,
    data,
    flow,
    markdown,
    mermaid,
    networks,
    plantuml,
    sequence,
    svg,
)
from thoughtspan._reading.exports.choices import Diagram, ExportError, Format, Request
from thoughtspan._reading.tree import Tree
from thoughtspan._viewer.agents import agents_of
from thoughtspan._viewer.shapes import StepRow
from thoughtspan._viewer.store import rows

_MAX_STEPS = 100
_MAX_LANES = 5
_MAX_RUNS = 10


class _Writer(Protocol):
    def write_activity(self, diagram: activity.Activity) -> str: ...
    def write_sequence(self, diagram: sequence.Sequence) -> str: ...
    def write_networks(self, diagram: list[networks.Network]) -> str: ...


_WRITERS: dict[Format, _Writer] = {
    Format.PLANTUML: plantuml,
    Format.MERMAID: mermaid,
    Format.SVG: svg,
}


def export(request: Request, runs: list[Run], traces: TracesData) -> bytes:
    """`traces` has the runs' spans as they were recorded. Raises ExportError."""
    # JSON inside an attribute can spell half of a surrogate pair, which UTF-8 cannot.
    return _text(request, runs, traces).encode(errors="replace")


def _text(request: Request, runs: list[Run], traces: TracesData) -> str:
    match request.format:
        case Format.JSON:
            return data.as_document(runs)
        case Format.OTLP:
            return data.as_otlp(traces)
        case Format.MARKDOWN:
            return markdown.as_markdown(runs)
        case Format.HTML:
            from thoughtspan._viewer.standalone import as_html

            return as_html(traces, runs)
        case Format.PYTEST:
            return _test(runs, request.agent)
        case language:
            return _diagram(_WRITERS[language], request.diagram or Diagram.ACTIVITY, runs)


def _require_at_most(most: int, runs: list[Run], rule: str) -> None:
    if len(runs) > most:
        ids = ", ".join(run.id for run in runs[:3]) + ", …" * (len(runs) > 3)
        raise ExportError(f"{rule}, and the source has {len(runs):,}; choose with --run: {ids}")


def _test(runs: list[Run], agent: str | None) -> str:
    from thoughtspan._reading.exports.regression import as_pytest

    _require_at_most(1, runs, "a test is made of one run")
    try:
        return as_pytest(runs[0], agent)
    except ValueError as error:
        raise ExportError(str(error)) from None


def _diagram(writer: _Writer, diagram: Diagram, runs: list[Run]) -> str:
    def fits(text: str) -> bool:
        return writer is not mermaid or len(text.encode("utf-16-le")) <= 2 * mermaid.MAX_CHARACTERS

    if diagram in (Diagram.HANDOFFS, Diagram.GRAPH):
        drawn = _handoffs(runs) if diagram is Diagram.HANDOFFS else networks.graphs_of(runs)
        if fits(text := writer.write_networks(drawn)):
            return text
    else:
        _require_at_most(_MAX_RUNS, runs, f"this diagram holds up to {_MAX_RUNS} runs")
        for steps in (_MAX_STEPS, _MAX_STEPS // 2, _MAX_STEPS // 5):
            share = steps // len(runs)
            flows = [(run, flow.flow_of(run, steps=share, lanes=_MAX_LANES)) for run in runs]
            if diagram is Diagram.ACTIVITY:
                text = writer.write_activity(activity.activity_of(flows))
            else:
                text = writer.write_sequence(sequence.sequence_of(flows))
            if fits(text):
                return text
    raise ExportError(
        f"the diagram is longer than the {mermaid.MAX_CHARACTERS:,} characters that Mermaid "
        "draws; plantuml and svg have no such limit"
    )


def _handoffs(runs: list[Run]) -> list[networks.Network]:
    """Of all the runs together."""
    passes: list[tuple[float, networks.Pass]] = []
    times: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for run in runs:
        spans, tree = [step.span for step in run.steps], Tree()
        tree.add(spans)
        steps: list[StepRow] = [{**rows.facts(s.span), **rows.place(s, tree)} for s in run.steps]
        found = agents_of(steps, spans)
        for agent in found["agents"]:
            times[agent["name"]] += len(agent["steps"])
            failures[agent["name"]] += agent["failed_steps"]
        for edge in found["edges"]:
            way = edge["source"], edge["target"], edge["mode"] == "return_to_caller"
            passes += ((h["time"], networks.Pass(*way, h["reason"])) for h in edge["handoffs"])
    return networks.handoffs_of([each for _, each in sorted(passes)], times, failures)
