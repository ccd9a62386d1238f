"""Turns a command's SOURCE argument into spans and runs."""

import argparse
import os
import re

from thoughtspan._cli.errors import CommandError, require_extra
from thoughtspan._model.run import Run, Span


def add_source(parser: argparse.ArgumentParser, name: str = "source") -> None:
    parser.add_argument(
        name,
        metavar=name.upper(),
        help="a run's id in the store, an OTLP JSON file, - for standard input, "
        "or http://HOST:16686/trace/ID in Jaeger",
    )


def runs_of(source: str, db: str | None) -> list[Run]:
    """At least one, oldest first."""
    from thoughtspan._reading.runs import build_runs

    spans = spans_of(source, db)
    if not (runs := build_runs(spans)):
        raise CommandError(
            f"no agent steps among the {len(spans):,} spans read: "
            "none has the attribute thought.type or gen_ai.operation.name"
        )
    return runs


def spans_of(source: str, db: str | None) -> list[Span]:
    from thoughtspan._reading.protobuf import SourceError
    from thoughtspan._reading.sources import read

    # A file may be named after its trace.
    is_id = re.fullmatch("[0-9a-fA-F]{16,32}", source)
    if is_id and (db is not None or not os.path.exists(source)):
        return _stored(source.lower().zfill(32), db)
    try:
        return read(source)
    except SourceError as error:
        raise CommandError(str(error)) from None


def _stored(run_id: str, path: str | None) -> list[Span]:
    require_extra("viewer", "platformdirs")
    from thoughtspan._viewer.store import records
    from thoughtspan._viewer.store.database import Database, StoreError

    try:
        database = Database(path, create=False)
        with database.reading() as db:
            if spans := records.spans_of(db, run_id):
                return spans
        problem = f"the store {database.path} has no run {run_id}"
    except StoreError as error:
        problem = str(error)
    raise CommandError(f"{problem}; a trace in Jaeger is given as http://HOST:16686/trace/ID")
