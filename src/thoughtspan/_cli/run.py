"""Run a Python program, unchanged, and trace its agents."""

import argparse
import os
import signal

from thoughtspan._cli.errors import CommandError, refuse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] -- COMMAND [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, help="for example: python app.py")


def execute(args: argparse.Namespace) -> int:
    from thoughtspan._setup.launch import BOOT_DIRECTORY, wrong_settings

    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise CommandError("name the program to run, as in: thoughtspan run -- python app.py")
    refuse(wrong_settings())
    path = os.pathsep.join(filter(None, [BOOT_DIRECTORY, os.environ.get("PYTHONPATH")]))
    # Python ignores these at start-up, and the command would inherit that.
    for name in ("SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, {**os.environ, "PYTHONPATH": path})
    except OSError as error:
        cause = "command not found" if isinstance(error, FileNotFoundError) else error.strerror
        hint = "; put `python` before a script" if command[0].endswith(".py") else ""
        raise CommandError(f"cannot run {command[0]!r}: {cause}{hint}") from None
