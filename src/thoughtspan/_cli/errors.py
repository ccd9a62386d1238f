"""How a command refuses."""

import importlib.util
from collections.abc import Iterable


class CommandError(Exception):
    """Something the user can put right. It is printed without a traceback; the exit code is 2."""


def refuse(problems: Iterable[str]) -> None:
    if message := "\nthoughtspan: ".join(problems):
        raise CommandError(message)


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise CommandError(
            f'this command needs {", ".join(missing)}: pip install "thoughtspan[{extra}]"'
        )
