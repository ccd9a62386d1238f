"""What all commands refuse in the same way."""

import sys

import pytest

from thoughtspan._cli import main


@pytest.mark.parametrize(
    "command",
    [
        "serve --port 0 --db {db}",
        "run --view --port 0 --db {db} -- python",
        "export {db} --format html",
    ],
)
def test_a_fastapi_that_is_too_old_for_the_viewer(command, tmp_path, monkeypatch, capsys):
    home = tmp_path / "fastapi-0.110.3.dist-info"
    home.mkdir()
    (home / "METADATA").write_text("Name: fastapi\nVersion: 0.110.3\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setitem(sys.modules, "fastapi_offline", None)  # Such a service lacks the rest.
    assert main([word.format(db=tmp_path / "runs.db") for word in command.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs fastapi>=" in line and "this environment has 0.110.3" in line


@pytest.mark.parametrize("value", ["", "many", "-1", "nan"])
@pytest.mark.parametrize(
    "flag",
    [
        "serve --port",
        "serve --keep-runs",
        "serve --keep-mb",
        "serve --max-runs",
        "serve --time-limit",
        "search x --limit",
        "insights --days",
    ],
)
def test_a_wrong_number_is_answered_with_the_right_ones(flag, value, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(f"{flag}={value}".split())
    assert f"{flag.split()[-1]}: use a " in capsys.readouterr().err
