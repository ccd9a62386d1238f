"""Print the runs in a trace as a tree."""

import argparse

from thoughtspan._cli.errors import CommandError, require_extra


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="an OTLP JSON file, - for standard input, or http://HOST:16686/trace/ID in Jaeger",
    )


def execute(args: argparse.Namespace) -> int:
    require_extra("viewer", "rich")
    from thoughtspan._cli.tree import print_runs
    from thoughtspan._reading.protobuf import SourceError
    from thoughtspan._reading.runs import build_runs
    from thoughtspan._reading.sources import read

    try:
        spans = read(args.source)
    except SourceError as error:
        raise CommandError(str(error)) from None
    if not (runs := build_runs(spans)):
        raise CommandError(
            f"no agent steps among the {len(spans):,} spans read: "
            "none has the attribute thought.type or gen_ai.operation.name"
        )
    print_runs(runs)
    return 0
