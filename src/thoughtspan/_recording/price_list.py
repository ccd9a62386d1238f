"""Looks a model up in the data of genai-prices, without importing that package.

Its data is one generated module of nearly 2 MB. Compiling it holds the GIL for a third of a
second, which no thread can hide from an event loop. So the file is searched as text, and only the
entries that could match are evaluated, with the small constructors below in place of its classes.
The tests compare the result with the package's own, for every model that it lists.
"""

import datetime
import functools
import importlib.util
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from thoughtspan._model.prices import Rates
from thoughtspan._recording.guard import warn_once

# The conventions' provider names that genai-prices would miss or mistake.
_PROVIDER_IDS = {
    "azure.ai.inference": "azure",
    "azure.ai.openai": "azure",
    "gcp.gen_ai": "google",
    "x_ai": "x-ai",
}
_PROVIDER = re.compile(rb"\n    Provider\(")
_HEAD_END = re.compile(rb"\n        (?:extractors|models)=")
_FALLBACKS = re.compile(rb"\n        fallback_model_providers=(\[[^]]*\])")
_MODEL = b"\n            ModelInfo("
_MODELS_END = b"\n        ],"
# Text that a name must hold for a clause to match it; empty where that is not plain to see.
_CLAUSE = re.compile(
    rb"(?:equals|contains|_with)=(?:'([^'\\]*)')?|regex=(?:'\^([\w/-]*)(?![?*{])[^'|]*')?"
)
_COMPACT_DATE = re.compile(r"-(20\d\d)(0[1-9]|1[0-2])([0-3]\d)(?=-|:|$)")
_RATE_KEYS = ("input", "output", "cache_read", "cache_write", "output_reasoning")


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def _daily(start_time: datetime.time, end_time: datetime.time) -> Callable[[], bool]:
    if end_time < start_time:
        return lambda: not end_time <= _now().timetz() < start_time
    return lambda: start_time <= _now().timetz() < end_time


_CONSTRUCTORS: dict[str, Any] = {
    "datetime": datetime,
    "Decimal": float,
    "ClauseEquals": lambda equals: lambda text: text == equals.lower(),
    "ClauseContains": lambda contains: lambda text: contains.lower() in text,
    "ClauseStartsWith": lambda starts_with: lambda text: text.startswith(starts_with.lower()),
    "ClauseEndsWith": lambda ends_with: lambda text: text.endswith(ends_with.lower()),
    "ClauseRegex": lambda regex: lambda text: re.search(regex, text),
    "ClauseOr": lambda or_: lambda text: any(clause(text) for clause in or_),
    "ClauseAnd": lambda and_: lambda text: all(clause(text) for clause in and_),
    "StartDateConstraint": lambda start_date: lambda: _now().date() >= start_date,
    "TimeOfDateConstraint": _daily,
    "ConditionalPrice": lambda prices, constraint=None: (constraint, prices),
    "TieredPrices": SimpleNamespace,
    "Tier": lambda start, price: (start, price),
    **dict.fromkeys(("Provider", "ModelInfo", "ModelPrice", "PriceVariant"), dict),
}


class Listed:
    """A model's prices, which may depend on the date, the hour and the prompt's length."""

    def __init__(self, prices: Any) -> None:
        periods = prices if isinstance(prices, list) else [(None, prices)]
        self._periods = [(applies, _tiers(each)) for applies, each in reversed(periods)]

    def rates(self, input_tokens: int) -> Rates | None:
        # The last period that applies wins, and the first if none does.
        for applies, tiers in self._periods:  # noqa: B007
            if applies is None or applies():
                break
        for start, rates in tiers:
            if input_tokens > start:
                return rates
        return None


def _tiers(prices: dict[str, Any]) -> list[tuple[int, Rates]]:
    """Highest first; none if the model has no price in tokens, which is not to say it is free."""
    listed = [prices.get(f"{key}_mtok") for key in _RATE_KEYS]
    if listed[0] is None and listed[1] is None:
        return []
    starts = {-1, *(start for rate in listed for start, _ in getattr(rate, "tiers", ()))}
    per_call = (prices.get("requests_kcount") or 0) / 1000
    tiers = []
    for start in sorted(starts, reverse=True):
        read, wrote, cache_read, cache_write, reasoning = (_from(start, rate) for rate in listed)
        rates = Rates(read or 0.0, wrote or 0.0, cache_read, cache_write, reasoning, per_call)
        tiers.append((start, rates))
    return tiers


def _from(start: int, rate: Any) -> float | None:
    if isinstance(rate, SimpleNamespace):
        _, rate = max(tier for tier in [(-1, rate.base), *rate.tiers] if tier[0] <= start)
    return None if rate is None else float(rate)


class _Provider(NamedTuple):
    id: str
    api_pattern: str
    is_named: Callable[[str], Any] | None
    serves: Callable[[str], Any] | None
    fallbacks: list[str]
    file: Path
    start: int
    end: int


def _evaluate(source: bytes) -> Any:
    return eval(source.strip().removesuffix(b","), _CONSTRUCTORS)


def _data_file() -> Path | None:
    spec = importlib.util.find_spec("genai_prices")
    return Path(spec.origin).with_name("data.py") if spec and spec.origin else None


@functools.cache
def _providers() -> dict[str, _Provider]:
    if (file := _data_file()) is None:
        return {}
    data = file.read_bytes()
    providers = {}
    starts = [found.start() for found in _PROVIDER.finditer(data)]
    for start, end in itertools.pairwise([*starts, len(data)]):
        head = _evaluate(data[start : next(_HEAD_END.finditer(data, start)).start()] + b")")
        fallbacks = _FALLBACKS.search(data, start, data.find(_MODEL, start, end))
        providers[head["id"]] = _Provider(
            head["id"],
            head["api_pattern"],
            head.get("provider_match"),
            head.get("model_match"),
            _evaluate(fallbacks[1]) if fallbacks else [],
            file,
            start,
            end,
        )
    if not providers:
        raise ValueError("no providers")
    return providers


@functools.lru_cache(maxsize=1024)
def find(provider: str | None, host: str | None, model: str) -> Listed | None:
    """None if the model is not listed, or genai-prices is not installed."""
    try:
        return _find(provider, host, model.lower())
    except Exception as error:
        warn_once(
            f"cannot read this version of genai-prices ({type(error).__name__}), so some costs "
            "are unknown; upgrade thoughtspan, or set THOUGHTSPAN_PRICES"
        )
        return None


def _find(name: str | None, host: str | None, model: str) -> Listed | None:
    if name == "litellm":  # A router, whose models are named provider/model.
        prefix, _, rest = model.partition("/")
        name, model = (prefix, rest) if rest and _named(prefix) else (None, model)
    everyone = _providers()
    # The host comes first, because one vendor's client is used to call many others.
    at_host = (p for p in everyone.values() if host and re.match(p.api_pattern, f"https://{host}/"))
    serving = (p for p in everyone.values() if p.serves and p.serves(model))
    provider = next(at_host, None) or (_named(name) if name else next(serving, None))
    if provider is None:
        return None
    sellers = [provider, *(everyone[each] for each in provider.fallbacks if each in everyone)]
    for spelling in dict.fromkeys((model, _COMPACT_DATE.sub(r"-\1-\2-\3", model))):
        for seller in sellers:
            for entry in _candidates(seller, spelling):
                if entry["match"](spelling):
                    return Listed(entry.get("prices") or {})
    return None


def _named(name: str) -> _Provider | None:
    name = name.strip().lower()
    everyone = _providers()
    matching = (each for each in everyone.values() if each.is_named and each.is_named(name))
    return everyone.get(_PROVIDER_IDS.get(name, name)) or next(matching, None)


def _candidates(provider: _Provider, model: str) -> Iterator[dict[str, Any]]:
    """The provider's entries in order, less those whose every clause spells out another name."""
    with provider.file.open("rb") as file:
        file.seek(provider.start)
        section = file.read(provider.end - provider.start)
    wanted = model.encode(errors="replace")
    for entry in section[: section.rindex(_MODELS_END)].split(_MODEL)[1:]:
        if any((text or stem).lower() in wanted for text, stem in _CLAUSE.findall(entry)):
            yield _evaluate(_MODEL + entry)
