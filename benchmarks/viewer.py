"""The viewer's server: `python -m benchmarks.viewer [--million]`.

Each figure is taken from outside a real `thoughtspan serve`, over loopback. Needs Linux.
"""

import argparse
import json
import os
import random
import re
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tests.reading.spans import MS, message, sid, step, usage
from tests.viewer.servers import PROTOBUF, started, traces
from thoughtspan._model import names
from thoughtspan._model.run import Link

BATCH = 512  # The SDK's default.
REST_SECONDS = 85
WORDS = ["hotel", "Lisbon", "price", "night", "room", "transfer", "airport", "policy", "the", "a"]


def text(words):
    return " ".join(random.choices(WORDS, k=words))


def run(steps):
    """An agent of many turns, each with a model call and two tools, in the order that they end."""
    trace = random.randbytes(16).hex()
    ago = time.time_ns() // MS - 1_750_000_000_000 - random.randrange(7 * 86_400_000)
    common = {
        names.STATUS: "completed",
        names.AGENT_NAME: "planner",
        names.CONVERSATION_ID: f"thread-{random.randrange(20_000)}",
    }

    def add(number, parent, name, kind, length, attributes, links=()):
        always = {names.INDEX: number - 1, names.NAME: name.split()[1], names.SUMMARY: text(8)}
        at = ago + number * 10, ago + (number + length) * 10
        links = tuple(Link(trace, sid(cause)) for cause in links)
        fields = {"at": at, "trace": trace, "service": "bench", "links": links}
        return step(number, parent, name, kind, common | always | attributes, **fields)

    def said():
        return {
            names.INPUT_MESSAGES: message("user", text(120)),
            names.OUTPUT_MESSAGES: message("assistant", text(80)),
        }

    spans = []
    for turn in range(2, steps + 1, 4):
        chat = turn + 1
        spans.append(add(chat, turn, "chat gpt-5", "tool_selection", 1, said() | usage(900, 60)))
        for tool in (turn + 2, turn + 3):
            ran = {
                names.TOOL_ARGUMENTS: json.dumps({"query": text(20)}),
                names.TOOL_RESULT: json.dumps(text(160)),
                names.CODE_FILE: "/app/agent/tools.py",
            }
            spans.append(add(tool, turn, "execute_tool search", "tool_call", 1, ran, [chat]))
        spans.append(add(turn, 1, f"turn {turn // 4 + 1}", "turn", 4, {}))
    return [*spans, add(1, None, "invoke_agent planner", "initial_prompt", steps + 4, said())]


def bodies(spans):
    batches = (spans[start : start + BATCH] for start in range(0, len(spans), BATCH))
    return [traces(batch).SerializeToString() for batch in batches]


def post(viewer, ready):
    """The seconds until the last is committed, and so can be queried."""
    began = time.perf_counter()
    for body in ready:
        viewer.ask("POST", "/v1/traces", data=body, headers=PROTOBUF).raise_for_status()
    return time.perf_counter() - began


def median_ms(action, times=7):
    def once():
        began = time.perf_counter()
        action()
        return (time.perf_counter() - began) * 1000

    return statistics.median(once() for _ in range(times))


def memory(viewer):
    status = Path(f"/proc/{viewer.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024 / 1e6


def report(name, figure, target=""):
    print(f"{name:<52}{figure:>22}   {target}", flush=True)


def start_up(db):
    seconds = []
    # As installed, with bytecode: the first launch writes it, and does not count.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{db}.bytecode"}
    for _ in range(6):
        began = time.perf_counter()
        with started(db, env=env) as viewer:
            viewer.runs()
            seconds.append(time.perf_counter() - began)
            time.sleep(1.5)
            idle = memory(viewer)
    report("ready, from launch to the first list", f"{statistics.median(seconds[1:]):.2f} s", "2 s")
    report("memory when idle", f"{idle:.0f} MB", "100 MB")


def ingest(viewer, name, spans):
    ready = bodies(spans)
    size = sum(map(len, ready)) / len(spans)
    rate = len(spans) / post(viewer, ready)
    report(f"ingest, {name} ({size:,.0f} bytes a span)", f"{rate:,.0f} spans/s", "2,000")


def load(viewer, run_id, expected):
    with viewer.feed(f"run={run_id}") as socket:
        steps, more = 0, True
        while more:
            told = json.loads(socket.recv())
            steps += sum(len(change["steps"]) for change in told["changes"])
            more = told["more"]
    assert steps == expected


def reading(viewer, small, large):
    def get(path):
        return lambda: viewer.ask("GET", path).raise_for_status()

    path = f"/api/runs/{large[0].trace_id}"
    for name, action, target in (
        ("list runs", get("/api/runs"), ""),
        ("list conversations", get("/api/conversations"), ""),
        ("list with a text that no run has", get("/api/runs?text=absent"), ""),
        ("usage over time", get("/api/usage"), ""),
        ("open a run of 41 steps", lambda: load(viewer, small[0].trace_id, len(small)), ""),
        ("open a run of 10,001 steps", lambda: load(viewer, large[0].trace_id, len(large)), "2 s"),
        ("  details of a step", get(f"{path}/steps/{large[1].id}"), ""),
        ("  its agents", get(f"{path}/agents"), ""),
        ("  its JSON export", get(path), ""),
    ):
        report(name, f"{median_ms(action):,.0f} ms", target)


def live(viewer, large):
    """New open steps in the long run, each from its POST to the feed."""
    numbers = iter(range(20_000, 30_000))
    with viewer.feed("") as socket:

        def tell():
            opened = replace(large[1], id=sid(next(numbers)), end=0)
            viewer.send([opened], "bench")
            while opened.id not in socket.recv():
                pass

        first, delays = median_ms(tell, 1), []
        for _ in range(50):
            time.sleep(0.05)
            delays.append(median_ms(tell, 1))
    figure = f"{statistics.median(delays):.0f} ms, worst {max(delays):.0f}"
    report("an open step of that run, from POST to feed", figure, "200 ms to the screen")
    report("  the first, once the run has left memory", f"{first:,.0f} ms")


def rest(viewer):
    report("memory after all that", f"{memory(viewer):.0f} MB")
    time.sleep(REST_SECONDS)
    report(f"  and {REST_SECONDS} s later", f"{memory(viewer):.0f} MB", "100 MB")


def fill(viewer, total):
    """With copies of one batch under new trace ids, since making spans is slower than storing."""
    patterns = [[span for _ in range(12) for span in run(41)] for _ in range(100)]
    messages = [traces(spans) for spans in patterns]
    seconds = sent = 0
    while sent < total:
        data, ids = random.choice(messages), {}
        shift = random.randrange(-(10**12), 10**12)
        for span in data.resource_spans[0].scope_spans[0].spans:
            span.trace_id = ids.setdefault(span.trace_id, random.randbytes(16))
            span.start_time_unix_nano += shift
            span.end_time_unix_nano += shift
            for link in span.links:
                link.trace_id = span.trace_id
            sent += 1
        seconds += post(viewer, [data.SerializeToString()])
    report(f"ingest of {sent:,} more", f"{sent / seconds:,.0f} spans/s", "2,000")
    report("size of the store", f"{viewer.db.stat().st_size / 1e6:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", action="store_true", help="takes minutes, and 3 GB of disk")
    million = parser.parse_args().million
    random.seed(1)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; the last column is the target")
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "runs.db"
        start_up(db)
        small, large = run(41), run(10_001)
        with started(db) as viewer:
            ingest(viewer, "runs of 41 steps", [s for _ in range(500) for s in run(41)] + small)
            ingest(viewer, "one long run", large)
            reading(viewer, small, large)
            live(viewer, large)
            rest(viewer)
            if million:
                print("\nWith a million spans stored")
                fill(viewer, 1_000_000)
                large = run(10_001)
                ingest(viewer, "one long run", large)
                reading(viewer, small, large)
                live(viewer, large)
                rest(viewer)
        if million:
            start_up(db)


if __name__ == "__main__":
    main()
