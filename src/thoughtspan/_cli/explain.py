"""Say what went wrong in a run, where, and what it cost."""

from __future__ import annotations

import argparse
import io
import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from thoughtspan._cli import sources
from thoughtspan._cli.serve import add_db
from thoughtspan._model.run import Run

if TYPE_CHECKING:
    from thoughtspan._reading.findings import Finding

_MAX_WIDTH = 120


def configure(parser: argparse.ArgumentParser) -> None:
    sources.add_source(parser)
    parser.add_argument("--json", action="store_true", help="for programs")
    add_db(parser)


def execute(args: argparse.Namespace) -> int:
    from thoughtspan._reading.findings import stated

    runs = sources.findings_of(args.source, args.db)
    if args.json:
        print(json.dumps({"runs": [stated(run.id, found) for run, found in runs]}, indent=2))
    else:
        for number, (run, found) in enumerate(runs):
            print_lines([""] * bool(number) + list(_lines(run, found)))
    return 0


def print_lines(lines: Iterable[str]) -> None:
    """As text that a terminal can only display. Indented lines are wrapped to its width."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    width = max(min(shutil.get_terminal_size((_MAX_WIDTH, 0)).columns, _MAX_WIDTH), 40)
    for line in lines:
        if not line.isprintable():
            line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
        if len(line) > width and (indent := len(line) - len(line.lstrip())):
            hanging = " " * (indent + 2)
            line = textwrap.fill(line, width, subsequent_indent=hanging, break_on_hyphens=False)
        print(line)


def _lines(run: Run, found: list[Finding]) -> Iterator[str]:
    from thoughtspan._reading.findings import verdict, words
    from thoughtspan._reading.findings.finding import Spent

    yield verdict(found) or ("No findings." if run.status else "No findings so far.")
    spent = Spent(run.duration, run.input_tokens, run.output_tokens)
    steps = words.count(len(run.steps), "step")
    yield f"Run {run.id} · {run.status or 'unfinished'} · {steps} · {spent}"
    if run.status is None:
        yield "Its outermost step is missing: it is still running, or was killed."
    for finding in found:
        yield ""
        yield f"{finding.severity}: {finding.kind} · {words.cut(finding.name)}"
        yield f"  {finding.message}"
        if cost := str(finding.spent):
            yield f"  Cost: {cost}"
        yield f"  Steps: {words.listed((step.id for step in finding.steps), 5)}"
