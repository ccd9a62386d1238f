"""The panels on failed and stalled steps, which several dashboards have."""

from grafana.generator.panels import (
    Json,
    bars,
    colour,
    column,
    legend,
    link,
    over_time,
    table,
    tree_uid,
)
from grafana.generator.promql import (
    AGENT,
    FAILED,
    RANGE,
    SERVICE,
    STEP,
    gained,
    label,
    series,
    summed,
)
from thoughtspan._model import metrics, names

FAILED_STEPS = series(metrics.STEPS, where=FAILED)
_NAME, _ERROR = label(names.NAME), label(names.ERROR_TYPE)


def failed_steps(title: str, backend: str) -> Json:
    runs = link(
        "Runs with a failed step",
        tree_uid(backend),
        f"var-service=${{__data.fields.{SERVICE}:percentencode}}",
        f"var-agent=${{__data.fields.{AGENT}:percentencode}}",
    )
    labels = {
        SERVICE: column("Service"),
        AGENT: column("Agent"),
        _NAME: column("Tool or step", links=[runs]),
        _ERROR: column("Error"),
    }
    now = f"({gained(FAILED_STEPS, RANGE, *labels)} > 0)"
    earlier = gained(FAILED_STEPS, "7d", *labels, ago=RANGE)
    new = [{"type": "value", "options": {"0": {"text": "new", "color": "red"}}}]
    history = column("7 days before", decimals=0, mappings=new, **colour("text"))
    return table(
        title,
        "Each failure counts once, at the step where it started, also if the run recovered. "
        "New: it did not occur in the 7 days before the time range.",
        labels,
        [
            (now, column("Failures", decimals=0)),
            (
                f"({earlier} or 0 * {now}) and {now}",
                history | {"custom.cellOptions": {"type": "color-text"}},
            ),
        ],
    )


def failed_steps_over_time() -> Json:
    by = (_NAME, _ERROR)
    return bars(
        "Failed steps over time",
        "By tool or step, and error type.",
        over_time(f"{gained(FAILED_STEPS, STEP, *by)} > 0", legend(*by)),
    )


def stalled_steps() -> Json:
    peak = summed(f"max_over_time({series(metrics.STALLED)}[{STEP}])", AGENT, _NAME)
    return bars(
        "Stalled steps",
        "Open steps in which nothing had happened for THOUGHTSPAN_STALL_SECONDS. "
        "They are in no other panel until they end.",
        over_time(f"{peak} > 0", legend(AGENT, _NAME)),
    )
