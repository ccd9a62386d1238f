"""PromQL for metrics that start above zero, in processes that may live for seconds."""

from thoughtspan._model import names
from thoughtspan._model.metrics import Metric

RANGE, STEP = "$__range", "$__interval"
# A series that was silent for longer than this is taken to be new.
_LONGEST_GAP = "1h"


def label(attribute: str) -> str:
    return attribute.replace(".", "_")


def pattern(variable: str) -> str:
    """A variable as a regular expression, in PromQL or TraceQL.

    None of Grafana's formats escapes both quotes and backslashes, so this is a raw string.
    """
    return f"`${{{variable}:regex}}`"


SERVICE = "service_name"
AGENT = label(names.AGENT_NAME)
OF_SERVICE = f"{SERVICE}=~{pattern('service')}"
FAILED = f'{label(names.STATUS)}="failed"'


def name(metric: Metric, part: str = "count") -> str:
    base = label(metric.name) + ("_seconds" if metric.unit == "s" else "")
    return base + {"counter": "_total", "histogram": f"_{part}", "gauge": ""}[metric.kind]


def series(*metrics: Metric, part: str = "count", where: str = "") -> str:
    """The chosen services' and agents' series."""
    matchers = [OF_SERVICE]
    if names.AGENT_NAME in metrics[0].labels:
        matchers.append(f"{AGENT}=~{pattern('agent')}")
    if where:
        matchers.append(where)
    chosen = "|".join(name(each, part) for each in metrics)
    if len(metrics) > 1:
        return f'{{__name__=~"{chosen}", {", ".join(matchers)}}}'
    return f"{chosen}{{{', '.join(matchers)}}}"


def gained(selector: str, window: str, *by: str, ago: str = "") -> str:
    """How much counters grew in a window that ended `ago`.

    increase() leaves out a series' first value, which for a short process is all there is, and
    extrapolates. So this is the last value less the one before the window, if there was one.
    Only a process that restarted under the same instance id is left to increase().
    """
    inside = f"{selector}[{window}]" + (f" offset {ago}" if ago else "")
    last = f"last_over_time({inside})"
    # Durations add up when written together: 7d3600s.
    before = f"last_over_time({selector}[{_LONGEST_GAP}] offset {window}{ago})"
    restarted = f"increase({inside}) and resets({inside}) > 0"
    return summed(f"{restarted} or {last} - {before} >= 0 or {last}", *by)


def summed(expression: str, *by: str) -> str:
    return f"sum by ({', '.join(by)}) ({expression})" if by else f"sum({expression})"


def percentile(rank: int, metrics: tuple[Metric, ...], window: str, *by: str) -> str:
    buckets = gained(series(*metrics, part="bucket"), window, "le", *by)
    # With no calls in the window it is NaN, which the comparison drops.
    return f"histogram_quantile({rank / 100}, {buckets}) >= 0"
