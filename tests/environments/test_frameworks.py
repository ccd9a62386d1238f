import pytest

from tests import environments


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", environments.NAMES)
def test_a_framework_passes_its_tests_in_its_environment(name):
    result = environments.pytest(name, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
