"""A real viewer and real agents, each in a process of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

THOUGHTSPAN = Path(sys.executable).with_name("thoughtspan")
_direct = build_opener(ProxyHandler({}))


class Viewer(contextlib.AbstractContextManager):
    def __init__(self, db, *options):
        self.db, self._options, self.port = db, options, 0
        self.start()

    def start(self):
        """After a kill, on the same port and store."""
        command = [THOUGHTSPAN, "serve", f"--port={self.port}", f"--db={self.db}", *self._options]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        ready = self._process.stdout.readline().split()
        assert ready, "the viewer did not start"
        self.address = ready[-1].rstrip("/")
        self.port = int(self.address.rpartition(":")[2])

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def __exit__(self, *error):
        self.kill()

    def get(self, path):
        with _direct.open(f"{self.address}/api/{path}", timeout=30) as response:
            return json.load(response)

    def steps(self, run):
        """As stored now, in start order: what the run's event stream opens with."""
        found = []
        with _direct.open(f"{self.address}/api/runs/{run}/events", timeout=30) as lines:
            for message in (json.loads(line[5:]) for line in lines if line.startswith(b"data:")):
                found += [step for change in message["changes"] for step in change["steps"]]
                if not message["more"]:
                    break
        return sorted(found, key=lambda step: step["start"])

    def store(self, spans, **headers):
        """Sends the SDK's spans as an exporter would. Returns the first one's run id."""
        body = encode_spans(spans).SerializeToString()
        headers["Content-Type"] = "application/x-protobuf"
        _direct.open(Request(f"{self.address}/v1/traces", body, headers), timeout=60).close()
        return f"{spans[0].context.trace_id:032x}"

    def page(self, run="", query=""):
        return f"{self.address}/#/{run and f'runs/{run}'}{query and f'?{query}'}"


class Agent(contextlib.AbstractContextManager):
    """One of gated.py, unchanged, under `thoughtspan run`."""

    def __init__(self, viewer, scenario):
        self._process = subprocess.Popen(
            [THOUGHTSPAN, "run", "--", sys.executable, "-m", "tests.page.gated", scenario],
            cwd=Path(__file__).parents[2],
            env=os.environ
            | {
                "THOUGHTSPAN_VIEWER": viewer.address,
                "THOUGHTSPAN_CONTENT": "step",
                "OTEL_TRACES_EXPORTER": "none",
                "OTEL_METRICS_EXPORTER": "none",
            },
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def go(self, gates=1):
        self._process.stdin.write(b"\n" * gates)
        self._process.stdin.flush()

    def finish(self):
        """Opens every gate that is left."""
        self._process.communicate(timeout=60)
        assert self._process.returncode == 0

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()

    def __exit__(self, *error):
        self.kill()
