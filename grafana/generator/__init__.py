"""The source of grafana/dashboards. `python -m grafana.generator` writes it anew."""

import json
from pathlib import Path

from grafana.generator.latency import latency
from grafana.generator.overview import overview
from grafana.generator.tree import jaeger_tree, tempo_tree

FOLDER = Path(__file__).parents[1] / "dashboards"


def files() -> dict[Path, str]:
    return {
        FOLDER / backend / f"{name}.json": json.dumps(dashboard, indent=2) + "\n"
        for backend, tree in (("jaeger", jaeger_tree), ("tempo", tempo_tree))
        for name, dashboard in (
            ("overview", overview(backend)),
            ("tree", tree()),
            ("latency", latency(backend)),
        )
    }
