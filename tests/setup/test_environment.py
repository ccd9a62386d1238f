import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thoughtspan._setup.environment import Environment

OTLP = "OTEL_EXPORTER_OTLP_"


def destinations(**variables):
    environment = Environment({f"OTEL_{name}": value for name, value in variables.items()})
    targets = environment.targets("traces") + environment.targets("metrics")
    return [f"{t.signal} {t.protocol} {t.endpoint}" if t.endpoint else t.name for t in targets]


def test_destinations():
    assert destinations() == [
        "traces grpc http://localhost:4317",
        "metrics grpc http://localhost:4317",
    ]
    assert destinations(
        EXPORTER_OTLP_PROTOCOL="http/protobuf", EXPORTER_OTLP_ENDPOINT="https://a/b/"
    ) == [
        "traces http/protobuf https://a/b/v1/traces",
        "metrics http/protobuf https://a/b/v1/metrics",
    ]
    assert destinations(TRACES_EXPORTER="otlp_proto_http", METRICS_EXPORTER="None") == [
        "traces http/protobuf http://localhost:4318/v1/traces"
    ]


def test_metrics_go_to_the_default_address_only_with_traces_or_when_asked():
    assert destinations(TRACES_EXPORTER="console") == ["console"]
    assert destinations(EXPORTER_OTLP_TRACES_ENDPOINT="a:1") == ["traces grpc a:1"]
    assert destinations(TRACES_EXPORTER="none", METRICS_EXPORTER="otlp") == [
        "metrics grpc http://localhost:4317"
    ]


@pytest.mark.parametrize("address", ["http://", "ftp://a", "http://a:port", "http://[", "a b"])
def test_nothing_is_sent_when_the_address_is_wrong(address):
    assert destinations(EXPORTER_OTLP_ENDPOINT=address) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ENDPOINT", "htp://me:hunter2@a"),
        ("HEADERS", "Bearer hunter2"),
        ("HEADERS", 'key="hunter2"'),
        ("HEADERS", "the key=hunter2"),
        ("CLIENT_KEY", "hunter2"),
    ],
)
def test_a_wrong_secret_is_not_shown(name, value, caplog):
    [problem] = Environment({OTLP + name: value}).problems
    assert problem.startswith(f"{OTLP}{name} is not valid; use ")
    assert "hunter2" not in problem + caplog.text


@given(st.text(st.sampled_from("ab:/@?#%[]1"), max_size=8), st.sampled_from(["http://", ""]))
def test_a_password_never_shows_in_a_place(noise, scheme):
    for address in (f"me:SECRET{noise}@host:1", f"host:1/{noise}SECRET", f"host?{noise}SECRET"):
        for target in Environment({OTLP + "ENDPOINT": scheme + address}).targets("traces"):
            assert "SECRET" not in target.place


NAMES = ["OTEL_BSP_SCHEDULE_DELAY", "OTEL_TRACES_EXPORTER", "OTEL_SPAN_LINK_COUNT_LIMIT"]
NAMES += [OTLP + name for name in ("ENDPOINT", "HEADERS", "TIMEOUT", "PROTOCOL", "CERTIFICATE")]


@given(st.sampled_from(NAMES), st.text() | st.sampled_from(["nan", "-1", "1e999", ",", "\x1b[2J"]))
def test_any_value_is_taken_or_named_in_one_printable_line(name, value):
    environment = Environment({name: value})
    assert len(environment.problems) == (bool(value.strip()) and name not in environment.values)
    assert all(line.startswith(name) and line.isprintable() for line in environment.problems)


def test_the_programs_environment_is_put_back(monkeypatch):
    monkeypatch.setenv(OTLP + "PROTOCOL", "GRPC ")
    monkeypatch.setenv(OTLP + "TIMEOUT", "soon")
    before = dict(os.environ)
    with Environment().corrected():
        assert (os.environ[OTLP + "PROTOCOL"], os.environ.get(OTLP + "TIMEOUT")) == ("grpc", None)
    assert os.environ == before
