"""The OpenTelemetry instrumentor: switches recording on, and sets up nothing else."""

from collections.abc import Collection
from typing import Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from thoughtspan._frameworks import langchain
from thoughtspan._model import settings
from thoughtspan._recording import recorder
from thoughtspan._recording.guard import guarded, warn_once
from thoughtspan._recording.recorder import Recorder

end_open_runs = langchain.end_open_runs


def activate(chosen: Recorder | None) -> Recorder | None:
    """Record with `chosen` from now on, or not at all. Returns the recorder that it replaces."""
    before, recorder.active = recorder.active, chosen
    if chosen is None:
        langchain.uninstall()
    else:
        langchain.install()
    return before


class ThoughtspanInstrumentor(BaseInstrumentor):
    """Records agents on the host's providers.

    `instrument()` takes `tracer_provider` and `meter_provider`, which default to the global
    ones, and any setting as a keyword argument.
    """

    def __init__(self) -> None:
        """There is one instance, which keeps its state however often it is constructed."""

    def instrumentation_dependencies(self) -> Collection[str]:
        # Each framework is picked up if and when the application imports it.
        return ()

    # An exception here would also stop every instrumentor that is loaded after ours.
    @guarded
    def _instrument(self, **options: Any) -> None:
        providers = options.pop("tracer_provider", None), options.pop("meter_provider", None)
        options.pop("logger_provider", None)
        loaded, problems = settings.load(options)
        for problem in problems:
            warn_once(problem)
        activate(Recorder(loaded, *providers))

    @guarded
    def _uninstrument(self, **options: Any) -> None:
        activate(None)
