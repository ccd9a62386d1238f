import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from thoughtspan._recording import guard

SHARED = Path(__file__).parents[2] / "shared"

# Neither the developer's own set-up nor a vendor's upload may take part in a test.
for name in list(os.environ):
    if name.startswith(("OTEL_", "THOUGHTSPAN_", "LANGCHAIN_", "LANGSMITH_", "OPENAI_")):
        del os.environ[name]
os.environ["LANGSMITH_TRACING"] = "false"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def faults():
    """Users never see an error of ours, so every test looks. One that expects some clears them."""
    guard.faults.clear()
    guard._warned.clear()
    yield guard.faults
    assert not guard.faults


def shared(path):
    """Other people's sample files, which lie beside the checkout or are absent."""
    if not (SHARED / path).exists():
        pytest.skip(f"no ../shared/{path}")
    return SHARED / path


def missing_program(remedy):
    """Skip a test for want of a program, except in CI, where nothing may be skipped for that."""
    if os.environ.get("CI"):
        pytest.fail(remedy)
    pytest.skip(remedy)
