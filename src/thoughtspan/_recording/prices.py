"""Estimates what a model call cost: by the user's table, or else by genai-prices."""

from typing import TYPE_CHECKING

from thoughtspan._model.prices import Rates
from thoughtspan._model.settings import Settings
from thoughtspan._recording import price_list

if TYPE_CHECKING:
    from thoughtspan._recording.steps import Usage


class Prices:
    def __init__(self, settings: Settings) -> None:
        self._table = settings.prices

    def cost(
        self, provider: str | None, models: list[str], usage: "Usage", host: str | None = None
    ) -> float | None:
        """In US dollars, by the first of `models` that has a price; None if that is unknown."""
        # No call reads nothing and writes nothing: that is a server which does not count.
        if usage.input is None or usage.output is None or not (usage.input or usage.output):
            return None
        for model in models:
            if rates := self._table.get(model.lower()):
                return _total(rates, usage)
        for model in models:
            if listed := price_list.find(provider, host, model):
                return (rates := listed.rates(usage.input)) and _total(rates, usage)
        return None


def _total(rates: Rates, usage: "Usage") -> float | None:
    read = 0 if rates.cache_read is None else usage.cache_read or 0
    written = 0 if rates.cache_write is None else usage.cache_write or 0
    reasoned = 0 if rates.reasoning is None else usage.reasoning or 0
    fresh, said = (usage.input or 0) - read - written, (usage.output or 0) - reasoned
    if fresh < 0 or said < 0:  # The parts exceed the whole, so the counts mean something else.
        return None
    millionths = (
        fresh * rates.input
        + said * rates.output
        + read * (rates.cache_read or 0)
        + written * (rates.cache_write or 0)
        + reasoned * (rates.reasoning or 0)
    )
    return millionths / 1e6 + rates.per_call
