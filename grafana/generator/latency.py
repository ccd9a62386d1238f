"""How long runs and their steps take."""

from grafana.generator.failures import stalled_steps
from grafana.generator.panels import (
    Json,
    bars,
    column,
    dashboard,
    filters,
    instant,
    legend,
    over_time,
    panel,
    stepped,
    table,
)
from grafana.generator.promql import AGENT, RANGE, STEP, gained, label, percentile, series
from thoughtspan._model import metrics, names
from thoughtspan._model.metrics import Metric

_RANKS = (50, 95, 99)
_MODEL, _TOOL = label(names.REQUEST_MODEL), label(names.TOOL_NAME)
_WORK = {
    "model": (metrics.MODEL_DURATION, _MODEL),
    "tool": (metrics.TOOL_DURATION, _TOOL),
    "retrieval": (metrics.RETRIEVAL_DURATION, label(names.DATA_SOURCE)),
}
# Agents and workflows have other buckets, so they cannot be summed with these.
_STEPS = (*(metric for metric, _ in _WORK.values()), metrics.STEP_DURATION)
_BUCKETS = "Interpolated within histogram buckets, each about twice as wide as the one before."
_EXEMPLARS = "A diamond is one real call: open its tree from there."
_OVERLAP = (
    "Calls made at the same time each count in full, and a tool includes what runs inside it."
)


def _lines(title: str, *targets: Json) -> Json:
    defaults = {"unit": "s", "min": 0, "noValue": "None", "custom": {"showPoints": "always"}}
    return stepped("timeseries", title, f"{_BUCKETS} {_EXEMPLARS}", targets, defaults=defaults)


def _by(title: str, heading: str, by: str, *of: Metric) -> tuple[int, list[Json]]:
    counts = (f"{gained(series(*of), RANGE, by)} > 0", column("Count", unit="locale", decimals=0))
    ranks = [(percentile(rank, of, RANGE, by), column(f"p{rank}", unit="s")) for rank in _RANKS]
    trend = over_time(percentile(95, of, STEP, by), legend(by), exemplar=True)
    return 8, [
        table(title, _BUCKETS, {by: column(heading)}, [*ranks, counts]),
        _lines(f"{title}: p95", trend),
    ]


def _runs() -> list[Json]:
    runs = metrics.RUN_DURATION
    ranks = [
        over_time(percentile(rank, (runs,), STEP), f"p{rank}", exemplar=rank == _RANKS[0])
        for rank in _RANKS
    ]
    buckets = gained(series(runs, part="bucket"), STEP, "le")
    heat_map = stepped(
        "heatmap",
        "Runs by duration",
        f"How many runs took how long. {_EXEMPLARS}",
        [over_time(buckets, legend("le"), format="heatmap", exemplar=True)],
        options={
            "calculate": False,
            "rowsFrame": {"layout": "le"},
            "yAxis": {"unit": "s"},
            "filterValues": {"le": 1e-9},
        },
    )
    return [_lines("Run duration", *ranks), heat_map]


def _time_spent() -> list[Json]:
    spent = {kind: (series(metric, part="sum"), by) for kind, (metric, by) in _WORK.items()}
    largest = panel(
        "bargauge",
        "Where the time goes",
        f"The five models, tools and retrieval sources that took the most time. {_OVERLAP}",
        [
            instant(
                f"topk(5, {gained(seconds, RANGE, by)} > 0)", legendFormat=f"{kind} {legend(by)}"
            )
            for kind, (seconds, by) in spent.items()
        ],
        options={
            "orientation": "horizontal",
            "displayMode": "basic",
            "reduceOptions": {"calcs": ["lastNotNull"]},
        },
        defaults={"unit": "s", "min": 0, "color": {"mode": "palette-classic"}},
    )
    kinds = [
        over_time(f"{gained(seconds, STEP)} > 0", kind) for kind, (seconds, _) in spent.items()
    ]
    return [largest, bars("Time in models, tools and retrieval", _OVERLAP, *kinds, unit="s")]


def latency(backend: str) -> Json:
    return dashboard(
        "thoughtspan-latency",
        "Agents: latency",
        backend,
        filters(),
        (9, [*_runs(), stalled_steps()]),
        (8, _time_spent()),
        _by("By agent", "Agent", AGENT, metrics.AGENT_DURATION),
        _by("By step type", "Type", label(names.TYPE), *_STEPS),
        _by("By tool", "Tool", _TOOL, metrics.TOOL_DURATION),
        _by("By model", "Model", _MODEL, metrics.MODEL_DURATION),
        _by("Time to first chunk", "Model", _MODEL, metrics.FIRST_CHUNK),
    )
