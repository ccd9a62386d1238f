import shutil

import pytest

from tests.e2e import binaries, servers


@pytest.fixture(scope="session", autouse=True)
def built():
    """The first build takes far longer than a test may."""
    if shutil.which("go"):
        binaries.collector()
        binaries.jaeger()


@pytest.fixture(scope="session")
def jaeger(tmp_path_factory):
    """Shared by all tests, so give each its own service name."""
    with servers.start_jaeger(tmp_path_factory.mktemp("jaeger")) as server:
        yield server


@pytest.fixture(scope="session")
def collector(tmp_path_factory, jaeger):
    with servers.start_collector(tmp_path_factory.mktemp("collector"), jaeger) as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show the end of each server's log beside a failure."""
    report = yield
    if report.failed:
        for name in ("collector", "jaeger"):
            if server := getattr(item, "funcargs", {}).get(name):
                report.sections.append((f"{name} log", server.log.read_text()[-4000:]))
    return report
