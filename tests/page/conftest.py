import functools
import http.server
import re
import threading
from types import SimpleNamespace

import pytest

from tests.page import chromium, recorded
from tests.page.processes import Viewer

PRICES = {"scripted": {"input": 100, "output": 100}}


# Not for the session: while Playwright is open, no other test could start an event loop.
@pytest.fixture(scope="package")
def browser():
    with chromium.launched() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens tabs. Any console error, policy violation or request to another host fails the test,
    except those that match the tab's `expected` pattern."""
    tabs = []

    def visit(address, expected=None, **options):
        complaints = []
        page = chromium.open_tab(browser, address, complaints, **options)
        tabs.append((page, complaints, expected))
        return page

    yield visit
    for page, _, _ in tabs:
        page.close()
    assert not [
        complaint
        for _, complaints, expected in tabs
        for complaint in complaints
        if not (expected and re.search(expected, complaint))
    ]


@pytest.fixture
def host(tmp_path):
    """A static host of `tmp_path`."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def viewer(browser, tmp_path):
    """An empty one."""
    with Viewer(tmp_path / "runs.db") as viewer:
        yield viewer


@pytest.fixture(scope="package")
def stored(browser, tmp_path_factory):
    """A viewer that tests only read, and the ids of its runs."""
    with Viewer(tmp_path_factory.mktemp("stored") / "runs.db") as viewer:
        yield SimpleNamespace(
            viewer=viewer,
            page=viewer.page,
            trip=viewer.store(recorded.trip(prices=PRICES)),
            fixed=viewer.store(recorded.trip(faults=False, prices=PRICES)),
            private=viewer.store(recorded.trip(content="none")),
            failing=viewer.store(recorded.failing()),
            paused=viewer.store(recorded.paused_and_resumed()),
            markup=viewer.store(recorded.markup()),
            research=viewer.store(recorded.research()),
            long=viewer.store(recorded.long_run(1000)),
            altered=viewer.store(recorded.long_run(1000, altered=905)),
        )
