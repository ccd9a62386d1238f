"""The viewer beside the real collector and Jaeger."""

import yaml

from tests.e2e import servers
from tests.reading.spans import trip
from tests.viewer.servers import PROTOBUF, Viewer, started, traces
from tests.viewer.stored import moved


def send(collector, spans):
    client = Viewer(None, collector.http, None, None)
    with client.http:
        body = traces(spans).SerializeToString()
        client.ask("POST", "/v1/traces", data=body, headers=PROTOBUF).raise_for_status()


def shown(viewer, run_id):
    return viewer.runs(), viewer.steps(run_id), viewer.ask("GET", f"/api/runs/{run_id}").json()


def test_a_run_from_jaeger_reads_as_it_does_when_sent_directly(collector, jaeger, tmp_path):
    run_id = "00" + "e" * 30
    spans = moved(trip(), run_id, service="open-from-jaeger")
    send(collector, spans)
    jaeger.wait_for_spans(run_id, len(spans))
    with started(tmp_path / "runs.db", f"--jaeger={jaeger.url}") as viewer:
        viewer.send(spans)
        direct = shown(viewer, run_id)
        assert viewer.ask("DELETE", f"/api/runs/{run_id}").status_code == 204
        for _ in range(2):
            assert viewer.ask("POST", f"/api/runs/{run_id[2:]}/fetch").status_code == 204
            assert shown(viewer, run_id) == direct
        absent = viewer.ask("POST", "/api/runs/abc/fetch")
        assert (absent.status_code, "Jaeger has no such trace" in absent.text) == (404, True)


def test_the_collector_can_send_to_the_viewer(jaeger, tmp_path):
    spans = moved(trip(), "d" * 32, service="collector-to-viewer")
    with started(tmp_path / "runs.db") as viewer:
        profile = {
            "exporters": {"otlp_http/viewer": {"endpoint": viewer.address}},
            "service": {"pipelines": {"traces": {"exporters": ["otlp_http/viewer"]}}},
        }
        (tmp_path / "viewer.yaml").write_text(yaml.safe_dump(profile))
        with servers.start_collector(tmp_path, jaeger, tmp_path / "viewer.yaml") as collector:
            send(collector, spans)
            servers.wait_for(lambda: [run["steps"] for run in viewer.runs()] == [12], "the run")
