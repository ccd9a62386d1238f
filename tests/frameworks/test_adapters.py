"""Which adapters start, and when. The frameworks here are empty stand-ins with a version."""

import subprocess
import sys
from textwrap import dedent

import pytest

from thoughtspan._frameworks import OPTIONAL

EACH = pytest.mark.parametrize("framework", OPTIONAL, ids=lambda each: each.adapter)
PROGRAM = """
    import sys
    from langchain_core.runnables import RunnableLambda
    from thoughtspan.testing import capture

    with capture() as captured:
        {}
        RunnableLambda(str, name="still").invoke(1)
    print(captured.tree().strip(), [name for name in sys.modules if name.startswith({!r})])
"""


def told(folder, framework, version, body):
    """What a program that imports the stand-in logs. LangChain must be recorded all the same."""
    (folder / f"{framework.module}.py").write_text(body)
    if version:
        home = folder / f"{framework.distribution.replace('-', '_')}-{version}.dist-info"
        home.mkdir()
        (home / "METADATA").write_text(f"Name: {framework.distribution}\nVersion: {version}\n")
    code = PROGRAM.format(
        f"import {framework.module}", f"thoughtspan._frameworks.{framework.adapter}.patches"
    )
    result = subprocess.run(
        [sys.executable, "-c", dedent(code)], cwd=folder, capture_output=True, text=True
    )
    assert result.stdout == "invoke_workflow still []\n", result.stderr
    return result.stderr.splitlines()


@EACH
def test_an_unsupported_version_costs_one_line(tmp_path, framework):
    assert told(tmp_path, framework, "0.0.1", f"{framework.mark} = 1") == [
        f"thoughtspan: {framework.distribution} 0.0.1 is not recorded: "
        f"that needs {framework.requirement}"
    ]


@EACH
def test_a_supported_version_that_lacks_a_part_costs_one_line(tmp_path, framework):
    (line,) = told(tmp_path, framework, framework.oldest, f"{framework.mark} = 1")
    assert line.startswith(f"thoughtspan: {framework.distribution} is not recorded: ")


def test_the_applications_own_module_named_agents_is_left_alone(tmp_path):
    (framework,) = [each for each in OPTIONAL if each.module == "agents"]
    assert told(tmp_path, framework, None, "researcher = 1") == []


def test_a_framework_that_is_not_imported_costs_no_import(tmp_path):
    for framework in OPTIONAL:
        (tmp_path / f"{framework.module}.py").write_text("raise SystemExit('imported')")
    adapters = tuple(f"thoughtspan._frameworks.{each.adapter}" for each in OPTIONAL)
    code = dedent(PROGRAM.format("pass", adapters))
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("invoke_workflow still []\n", "")


@pytest.mark.parametrize(
    ("version", "supported"),
    [
        ("1.9", True),
        ("1.10.0", True),
        ("1.9.0.post1+local", True),
        ("1.8.99", False),
        ("1.8rc10", False),
        ("2.0.0a1", False),
        ("main", False),
        (None, False),
    ],
)
def test_versions_compare_as_numbers(version, supported):
    framework = OPTIONAL[0]._replace(oldest="1.9", below="2")
    assert (framework.refusal(version) is None) is supported
