"""`init()` and `flush()`. The SDK is imported late, because a wrong variable breaks its import."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from thoughtspan._model import settings
from thoughtspan._model.settings import Options
from thoughtspan._recording.guard import guarded, report, warn_once
from thoughtspan._setup import extras, live
from thoughtspan._setup.environment import Environment
from thoughtspan._setup.launch import redactor_path

if TYPE_CHECKING:
    from thoughtspan._recording.live import LiveChannel
    from thoughtspan._setup.providers import OwnedProvider

_lock = threading.RLock()
_arguments: tuple[str | None, Options] | None = None
_launched = _watching_exits = False
# Two, when a program under `thoughtspan run` calls init().
_owned: list[OwnedProvider] = []


def init(*, service_name: str | None = None, **options: Unpack[Options]) -> None:
    """Record agents, and export as the standard `OTEL_*` variables say.

    If the program has set a tracer provider, that one is used and no exporter is added. Only the
    first call counts. It never raises: a wrong setting is logged once and takes its default.
    """
    global _arguments
    try:
        with _lock:
            if _arguments is None:
                _arguments = (service_name, options)
                _start(service_name, options, lend=False)
            elif (service_name or options) and _arguments != (service_name, options):
                warn_once("init() was called again with other options; the first call's stay")
    except Exception as error:
        report(error)


@guarded
def launched() -> None:
    """Start up under `thoughtspan run`, ready to give way to whatever the program sets up."""
    global _launched
    with redactor_path():
        settings.load()
    _start(None, {}, lend=True)
    _launched = True


def flush(timeout: float = 5.0) -> bool:
    """Send what has been recorded, waiting at most `timeout` seconds.

    True means that every span that ended since the previous flush was delivered. With a provider
    of the program's own, it means only that its `force_flush` reported success in time.
    """
    try:
        deadline = time.monotonic() + timeout
        for ours in _ours():
            ours.begin_flush()
        others = [_aside(other.force_flush, deadline) for other in _others()]
        results = [ours.flush(deadline) for ours in _ours()]
        return all(results + [result() for result in others])
    except Exception as error:
        report(error)
        return False


def _start(service_name: str | None, options: Options, *, lend: bool) -> None:
    chosen, _ = settings.load(options)  # The instrumentor warns of the wrong ones.
    environment = Environment(viewed=chosen.viewer is not None)
    if environment.disabled:
        settings.in_code = options
        return
    for problem in environment.problems:
        warn_once(problem)
    with environment.corrected():
        from opentelemetry import trace

        from thoughtspan._recording.recorder import is_a_vendors
        from thoughtspan._setup.instrumentor import ThoughtspanInstrumentor, be_guest

        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            _own(environment, service_name, chosen.sample, lend=lend)
        else:
            be_guest(chosen.sample)
        instrumentor = ThoughtspanInstrumentor()
        if instrumentor.is_instrumented_by_opentelemetry and (options or _launched):
            instrumentor.uninstrument()
        if not instrumentor.is_instrumented_by_opentelemetry:
            instrumentor.instrument(_by_init=True, **options)
        if not is_a_vendors(trace.get_tracer_provider()):
            extras.load(chosen.instrument)


def _own(
    environment: Environment,
    service_name: str | None,
    sample: settings.Sample | None,
    *,
    lend: bool,
) -> None:
    from opentelemetry import metrics, trace

    from thoughtspan._setup.providers import OwnedProvider

    # The API's placeholder has no public name.
    unset = any("Proxy" in kind.__name__ for kind in type(metrics.get_meter_provider()).__mro__)
    provider = OwnedProvider(environment, service_name, sample, with_metrics=unset)
    _owned.append(provider)
    watch_exits()
    if lend and _lend(provider, sample):
        return
    trace.set_tracer_provider(provider)
    if provider.meters:
        metrics.set_meter_provider(provider.meters)


def watch_exits() -> None:
    """For when something of ours has spans to send: a provider, or the live channel."""
    global _watching_exits
    from thoughtspan._setup import exits

    if not _watching_exits:
        _watching_exits = True
        exits.on_exit(_at_exit, _at_kill)


def _lend(provider: OwnedProvider, sample: settings.Sample | None) -> bool:
    from opentelemetry import trace

    from thoughtspan._setup.instrumentor import be_guest

    def replaced() -> None:
        if trace.get_tracer_provider() not in _owned:
            be_guest(sample)

    try:
        from thoughtspan._setup import standin

        standin.lend_tracers(provider, replaced)
        if provider.meters:
            standin.lend_meters(provider.meters, provider.retire_metrics)
    except (ImportError, AttributeError):
        warn_once("with this OpenTelemetry, a provider that the program sets will be refused")
        return False
    return True


def _ours() -> list[OwnedProvider | LiveChannel]:
    return [*_owned, *live.channels]


def _others() -> list[Any]:
    """What can be flushed but is not ours."""
    from opentelemetry import metrics, trace

    others: list[Any] = [processor for provider in _owned for processor in provider.added]
    tracers, meters = trace.get_tracer_provider(), metrics.get_meter_provider()
    idle = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    if tracers not in _owned and not isinstance(tracers, idle):
        others.append(tracers if hasattr(tracers, "force_flush") else _Unflushable)
    if hasattr(meters, "force_flush") and all(meters is not each.meters for each in _owned):
        others.append(meters)
    return others


class _Unflushable:
    @staticmethod
    def force_flush(timeout_millis: int) -> bool:
        return False


def _aside(function: Callable[[int], object], deadline: float) -> Callable[[], bool]:
    """Start a call that may ignore its timeout. The result waits for it until the deadline."""
    from thoughtspan._recording.export_worker import left

    succeeded = threading.Event()

    def call() -> None:
        try:
            if function(int(left(deadline) * 1000)) is not False:
                succeeded.set()
        except Exception:  # The SDK's meter provider reports a failed flush this way.
            return

    thread = threading.Thread(target=call, name="thoughtspan-flush", daemon=True)
    thread.start()

    def result() -> bool:
        thread.join(left(deadline))
        return succeeded.is_set()

    return result


def _close(deadline: float) -> None:
    for ours in _ours():
        ours.begin_flush()
    for ours in _ours():
        ours.close(deadline)


@guarded
def _at_exit() -> None:
    from thoughtspan._recording.export_worker import EXIT_SECONDS
    from thoughtspan._setup.instrumentor import end_open_runs

    deadline = time.monotonic() + EXIT_SECONDS
    end_open_runs()
    _close(deadline)
    for provider in _owned:
        provider.shutdown()  # For the processors that the program added.


@guarded
def _at_kill() -> None:
    from thoughtspan._recording.export_worker import EXIT_SECONDS
    from thoughtspan._setup.instrumentor import end_open_runs

    deadline = time.monotonic() + EXIT_SECONDS
    # In another thread, because a signal may have caught this one holding a lock that it needs.
    _aside(lambda _: end_open_runs(), deadline - EXIT_SECONDS / 2)()
    others = [_aside(other.force_flush, deadline) for other in _others()]
    _close(deadline)
    for result in others:
        result()
