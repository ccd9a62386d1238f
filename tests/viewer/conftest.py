import contextlib
import os

import pytest

from tests.viewer.servers import started
from thoughtspan._viewer.store.database import Database
from thoughtspan._viewer.store.writer import Writer


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))


@pytest.fixture(scope="session")
def viewer(tmp_path_factory):
    """Shared by all tests, so each uses traces and services of its own."""
    with started(tmp_path_factory.mktemp("viewer") / "runs.db") as running:
        yield running


@pytest.fixture
def trace():
    return os.urandom(16).hex()


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "runs.db")


@pytest.fixture
def writer(database, clock):
    with contextlib.closing(Writer(database, clock)) as opened:
        yield opened
