"""What the collector profiles cost, and that Kafka loses nothing when a consumer is killed.

    python -m benchmarks.scale_out [--runs N]

Needs Linux, Go, Maven and a JDK. Everything listens on 127.0.0.1. Exits 1 if a span is lost.
"""

import argparse
import os
import re
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc

from tests.e2e import copied_runs, kafka, servers

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
RUNS_PER_HOUR = 1_000_000
PATIENCE_SECONDS = 180


@dataclass(frozen=True)
class Shape:
    """How spans come. Those of one run in one request become one Kafka record."""

    name: str
    runs_per_request: int
    spans_per_run: int
    requests_at_once: int


BUSY = Shape("large requests", 128, 4, 8)  # A few processes that fill the SDK's batches.
QUIET = Shape("small requests", 8, 1, 256)  # Many that each end a few steps a second.


class Load:
    """Requests made ahead of time, so that making them is not measured."""

    def __init__(self, count, shape):
        self.runs, self.shape, self.bodies, self.spans = count, shape, [], set()
        width, step = shape.runs_per_request, shape.spans_per_run
        for first in range(0, count, width):
            runs = [copied_runs.new_run() for _ in range(min(width, count - first))]
            self.spans |= {(span.trace_id, span.span_id) for run in runs for span in run}
            for at in range(0, len(runs[0]), step):
                ended = [span for run in runs for span in run[at : at + step]]
                self.bodies.append(copied_runs.request(ended))

    def send(self, collector, part=slice(None)):
        address = collector.grpc.removeprefix("http://")
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            export, pending = channel.unary_unary(EXPORT), deque()
            for body in self.bodies[part]:
                pending.append(export.future(body, timeout=PATIENCE_SECONDS))
                if len(pending) == self.shape.requests_at_once:
                    pending.popleft().result()
            for call in pending:
                call.result()

    def wait(self, backends):
        missing, seen = set(self.spans), [0] * len(backends)

        def complete():
            for n, backend in enumerate(backends):
                fresh = backend.arrivals[seen[n] :]
                seen[n] += len(fresh)
                missing.difference_update(fresh)
            return not missing

        servers.wait_for(
            complete, lambda: f"{len(missing)} of {len(self.spans)} spans", PATIENCE_SECONDS
        )


class Backend(otlp_grpc.TraceServiceServicer):
    """Stands in for Jaeger or Tempo, to one collector. It notes every span that it acknowledges."""

    def __init__(self):
        self.otlp = ""
        self.arrivals = []
        self.stalled, self.holding, self.closed = (threading.Event() for _ in range(3))

    def Export(self, request, context):
        if self.stalled.is_set():
            self.holding.set()
            self.closed.wait()
            context.abort(grpc.StatusCode.UNAVAILABLE, "stalled")
        scopes = [scope for each in request.resource_spans for scope in each.scope_spans]
        self.arrivals += [(span.trace_id, span.span_id) for scope in scopes for span in scope.spans]
        return otlp.ExportTraceServiceResponse()


@contextmanager
def start_backend():
    backend, server = Backend(), grpc.server(ThreadPoolExecutor(16))
    otlp_grpc.add_TraceServiceServicer_to_server(backend, server)
    backend.otlp = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield backend
    finally:
        backend.closed.set()
        server.stop(0).wait()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def busy_seconds():
    """The whole machine's CPU time."""
    user, nice, system, _, _, irq, softirq = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, irq, softirq))) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(title, load, entry, backends, servers_by_role):
    """Prints the rate from the first span sent to the last delivered, and each process's cost."""
    pids = {role: server.process.pid for role, server in servers_by_role.items()}
    pids["this script"] = os.getpid()
    for backend in backends:
        backend.arrivals.clear()
    before = {role: cpu_seconds(pid) for role, pid in pids.items()}
    start, busy = time.monotonic(), busy_seconds()
    load.send(entry)
    load.wait(backends)
    seconds, busy = time.monotonic() - start, busy_seconds() - busy
    used = {role: cpu_seconds(pid) - before[role] for role, pid in pids.items()}

    count = len(load.spans)
    print(
        f"\n{title}, {load.shape.name}: {count / seconds:,.0f} spans per second "
        f"(other work took {max(0, busy - sum(used.values())) / seconds:.1f} cores; "
        f"load average {os.getloadavg()[0]:.1f})"
    )
    for role in servers_by_role:
        cores = used[role] / load.runs * RUNS_PER_HOUR / 3600
        print(
            f"  {role:<12}{used[role] / count * 1e6:6.1f} CPU µs a span, "
            f"peak {peak_mib(pids[role]):4.0f} MiB, {cores:.2f} cores at a million runs an hour"
        )
    print(f"  this script {used['this script'] / count * 1e6:6.1f} CPU µs a span")


def one_collector(folder, runs):
    # Each small request waits for the disk, so a tenth of the runs takes long enough.
    for title, profiles, fsync, small_runs in (
        ("No profile", (), "", runs),
        ("production", ("production",), "true", runs // 10),
        ("production without fsync", ("production",), "false", runs),
    ):
        for count, shape in ((runs, BUSY), (small_runs, QUIET)):
            with (
                tempfile.TemporaryDirectory(dir=folder) as queue,
                start_backend() as backend,
                servers.start_collector(
                    folder,
                    backend,
                    *servers.configs(*profiles),
                    COLLECTOR_QUEUE_DIR=queue,
                    COLLECTOR_QUEUE_FSYNC=fsync,
                ) as collector,
            ):
                measure(title, Load(count, shape), collector, [backend], {"collector": collector})


def sampler_memory(folder, runs):
    hold_all = {
        "SAMPLING_PERCENT": "0",
        "SAMPLING_TRACES": f"{runs}",
        "COLLECTOR_MEMORY_MIB": "8192",
    }
    with servers.start_collector(
        folder, servers.absent_backend(), *servers.configs("tail-sampling"), **hold_all
    ) as collector:
        idle = peak_mib(collector.process.pid)
        Load(runs, QUIET).send(collector)
        held = "otelcol_processor_tail_sampling_sampling_traces_on_memory"
        servers.wait_for(lambda: collector.count(held) == runs, f"{runs} held traces")
        each = (peak_mib(collector.process.pid) - idle) / runs
        print(f"\ntail-sampling: {each * 1024:.0f} KiB for each held trace")


class ScaleOut:
    def __init__(self, stack, folder):
        broker = stack.enter_context(kafka.start_broker(folder))
        self.backends = [stack.enter_context(start_backend()) for _ in range(2)]
        self.servers = {"broker": broker}

        def start(name, backend, profile):
            collector = kafka.start_collector(folder / name, broker, backend, profile)
            self.servers[name] = stack.enter_context(collector)
            return self.servers[name]

        self.gateway = start("gateway", servers.absent_backend(), "kafka-gateway")
        Load(1, BUSY).send(self.gateway)  # Creates the topic.
        self.consumers = [
            start(f"consumer-{n}", backend, "kafka-consumer")
            for n, backend in enumerate(self.backends, 1)
        ]

    def deliver(self, load):
        load.send(self.gateway)
        load.wait(self.backends)

    def warm_up(self, load):
        def both_deliver():
            self.deliver(Load(32, BUSY))
            return all(backend.arrivals for backend in self.backends)

        servers.wait_for(both_deliver, "the consumers to share the partitions", PATIENCE_SECONDS)
        self.deliver(load)  # For the JVM's compiler.

    def measure(self, load):
        measure("Kafka", load, self.gateway, self.backends, self.servers)
        first, second = ({trace for trace, _ in each.arrivals} for each in self.backends)
        if first & second or not (first and second):
            sys.exit(
                f"FAILED: {len(first)} and {len(second)} traces, {len(first & second)} in both"
            )
        print(f"  each trace went to one consumer: {len(first)} and {len(second)}")

    def kill_midway(self, load):
        victim, backend = self.consumers[0], self.backends[0]
        half = len(load.bodies) // 2
        load.send(self.gateway, slice(half))
        # The worst moment: it has read spans, not delivered them, and had time to commit offsets.
        backend.stalled.set()
        with ThreadPoolExecutor(1) as pool:
            rest = pool.submit(load.send, self.gateway, slice(half, None))
            servers.wait_for(backend.holding.is_set, "the consumer to hold spans")
            time.sleep(2.5)
            victim.process.kill()
            killed = time.monotonic()
            rest.result()
        load.wait(self.backends)
        seconds = time.monotonic() - killed
        times = Counter(span for each in self.backends for span in each.arrivals)
        print(
            f"\nOne consumer killed midway: all {load.runs} traces whole {seconds:.0f} s later; "
            f"{sum(times[span] > 1 for span in load.spans)} spans arrived more than once"
        )


def scale_out(folder, runs):
    with ExitStack() as stack:
        pipeline = ScaleOut(stack, folder)
        pipeline.warm_up(Load(runs, QUIET))
        for shape in (BUSY, QUIET):
            pipeline.measure(Load(runs, shape))
        pipeline.kill_midway(Load(runs, BUSY))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3000, help="in each measurement")
    runs = parser.parse_args().runs
    # Both halves of a load must reach both consumers, and the sampler holds all of one in memory.
    if not 256 <= runs <= 10_000:
        parser.error("--runs must be from 256 to 10000")
    if not kafka.available():
        sys.exit(kafka.NEEDS)
    run = copied_runs.new_run()
    size = len(copied_runs.request(run))
    print(f"{runs} runs of {len(run)} spans, {size / 1000:.0f} kB each, on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        try:
            for part in (scale_out, one_collector, sampler_memory):
                part(Path(folder), runs)
        except (AssertionError, grpc.RpcError):
            for log in Path(folder).rglob("collector.log"):
                print(f"{log}:\n{log.read_text()[-2000:]}", file=sys.stderr)
            raise


if __name__ == "__main__":
    main()
