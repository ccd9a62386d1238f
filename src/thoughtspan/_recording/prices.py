"""Estimates what a model call cost."""

from typing import TYPE_CHECKING

from thoughtspan._model.settings import Settings

if TYPE_CHECKING:
    from thoughtspan._recording.steps import Usage


class Prices:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def cost(self, provider: str | None, models: list[str], usage: "Usage") -> float | None:
        """In US dollars, by the first of `models` that has a price; None if that is unknown."""
        return None
