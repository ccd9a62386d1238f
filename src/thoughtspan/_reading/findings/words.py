"""How findings and comparisons name steps and write figures."""

from collections.abc import Iterable

from thoughtspan._model import names
from thoughtspan._model.run import Run, Step
from thoughtspan._model.vocabulary import Operation


def name_of(step: Step) -> str:
    """`geocode` for `execute_tool geocode`."""
    if target := step.text(names.HUMAN_TARGET):
        return (
            f"the pause before {target}" if step.name == "human wait" else f"approval of {target}"
        )
    if stated := step.text(names.NAME):
        return stated
    is_turn = step.name.startswith(f"{Operation.TURN} ")  # Its number alone would say nothing.
    return step.name if is_turn else step.subject or step.name


def cut(text: str, size: int = 60) -> str:
    """One line of at most this size."""
    short = " ".join(text[: size * 4].split())
    return short if len(short) <= size and len(text) <= size * 4 else short[: size - 1] + "…"


def listed(texts: Iterable[str], most: int = 4, between: str = ", ") -> str:
    distinct = list(dict.fromkeys(texts))
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return between.join(map(cut, distinct[:most])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def times(number: int) -> str:
    """To follow a verb."""
    return f" {number:,} times" if number > 1 else ""


def multiple(number: int) -> str:
    return f" ×{number:,}" if number > 1 else ""


def duration(nanoseconds: float) -> str:
    seconds = nanoseconds / 1e9
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds > 0.0005 else "<1 ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s"


def tokens(counted: Run | Step) -> str:
    counts = {"in": counted.input_tokens, "out": counted.output_tokens}
    return ", ".join(f"{count:,} {way}" for way, count in counts.items() if count is not None)


def dollars(amount: float) -> str:
    return (
        f"${amount:,.2f}"
        if amount >= 1 or not amount
        else f"${amount:.{4 + 2 * (amount < 0.001)}f}"
    )
