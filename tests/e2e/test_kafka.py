"""The scale-out profiles: real collectors on both sides of a real Kafka broker, and real Jaeger."""

import signal
import time
from contextlib import ExitStack

import pytest

from tests.e2e import kafka, servers
from tests.e2e.copied_runs import arrived, failing, ids, new_run, padded, send, wait_until_whole

SENT = "otelcol_exporter_sent_spans"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with kafka.start_broker(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def start(broker, tmp_path):
    """Starts a collector on this test's own topic, for the rest of the test."""
    shared = {
        "KAFKA_TOPIC": tmp_path.name,
        "KAFKA_GROUP": tmp_path.name,
        "COLLECTOR_QUEUE_DIR": f"{tmp_path}/queue",
        "SAMPLING_PERCENT": "0",
    }

    def start(name, *profiles, backend=None):
        backend = backend or servers.absent_backend()
        collector = kafka.start_collector(tmp_path / name, broker, backend, *profiles, **shared)
        return stack.enter_context(collector)

    with ExitStack() as stack:
        yield start


def test_large_runs_and_a_backlog_from_two_gateways_reach_a_sampling_consumer(start, jaeger):
    ordinary, failed, large = new_run(), failing(new_run()), failing(padded(new_run(), 160_000))
    plain, durable = (
        start("plain", "kafka-gateway"),
        start("durable", "kafka-gateway", "production"),
    )
    send(plain, large + failed[:-1])
    plain.process.kill()  # What it acknowledged is in Kafka.
    send(durable, ordinary + failed[-1:])
    servers.wait_for(lambda: durable.count(SENT) == len(ordinary) + 1, durable.log.read_text)
    start("consumer", "kafka-consumer", "tail-sampling", backend=jaeger)
    wait_until_whole(jaeger, failed, large)
    assert not arrived(jaeger, ordinary)


def test_every_trace_is_whole_after_one_of_two_consumers_is_killed_midway(start, tmp_path):
    """At the worst moment: it has read spans and cannot deliver them, since Jaeger is down."""
    runs = [new_run() for _ in range(50)]
    gateway = start("gateway", "kafka-gateway")
    send(gateway, new_run())  # Creates the topic.
    with servers.start_jaeger(tmp_path) as first:
        consumers = [start(name, "kafka-consumer", backend=first) for name in ("dies", "lives")]

        def both_deliver():
            send(gateway, [new_run()[0] for _ in range(8)])
            return all(consumer.count(SENT) for consumer in consumers)

        servers.wait_for(both_deliver, "the consumers to share the partitions")
        send(gateway, [span for run in runs for span in run[:20]])
        wait_until_whole(first, *(run[:20] for run in runs))
    send(gateway, [span for run in runs for span in run[20:]])
    servers.wait_for(lambda: "Will retry" in consumers[0].log.read_text(), "a failed export")
    time.sleep(2.5)  # Offsets are committed every second.
    consumers[0].process.kill()
    # Jaeger keeps traces in memory, so the second has only what the first had not been given.
    with servers.start_jaeger(tmp_path, first.otlp) as second:
        servers.wait_for(
            lambda: all(ids(run[20:]) <= arrived(second, run) for run in runs),
            "the rest of every run",
            seconds=60,
        )


def test_a_span_too_large_for_kafka_is_reported_and_the_others_arrive(start, jaeger):
    run = new_run()
    padded(run[:1], 1_000_000)
    with pytest.raises(OSError) as refused:
        send(start("gateway", "kafka-gateway"), run)
    assert b"single span exceeds the max size" in refused.value.read()
    start("consumer", "kafka-consumer", backend=jaeger)
    wait_until_whole(jaeger, run[1:])


def test_while_kafka_hangs_only_a_gateway_with_a_disk_acknowledges(start, broker, jaeger):
    plain, durable = (
        start("plain", "kafka-gateway"),
        start("durable", "kafka-gateway", "production"),
    )
    broker.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(TimeoutError):
            send(plain, new_run(), timeout=1)
        send(durable, run := new_run())
        durable.process.kill()
        durable.process.wait()
    finally:
        broker.process.send_signal(signal.SIGCONT)
    restarted = start("restarted", "kafka-gateway", "production")
    servers.wait_for(lambda: restarted.count(SENT), restarted.log.read_text)
    start("consumer", "kafka-consumer", backend=jaeger)
    wait_until_whole(jaeger, run)
