import pytest

from tests.grafana.packages import start_node


@pytest.fixture(scope="session")
def node():
    with start_node() as call:
        yield call
