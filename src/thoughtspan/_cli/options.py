"""The flags, and the kinds of value, that several commands take."""

import argparse
import contextlib
from collections.abc import Callable


def add_db(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", metavar="FILE", help="the store (default: in your data folder)")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="the embedding model for search by meaning: a name on Hugging Face, or a folder. "
        "The store remembers it, until `serve --model none`",
    )


def number(
    kind: Callable[[str], float], allowed: Callable[[float], bool], advice: str
) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            if allowed(value := kind(text)):
                return value
        raise argparse.ArgumentTypeError(f"use {advice}")

    return parse


def count(most: int) -> Callable[[str], float]:
    return number(int, lambda value: 1 <= value <= most, f"a number from 1 to {most}")


port_number = number(
    int, lambda value: 0 <= value <= 65535, "a number from 1 to 65535, or 0 for a free port"
)
