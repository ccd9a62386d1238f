import pytest

from tests.search.parts import model_folder
from tests.viewer.conftest import clock, database, own_home, writer  # noqa: F401


@pytest.fixture(scope="session")
def folder():
    return model_folder()
