"""The manual names what the code has, its links lead somewhere, and its examples run."""

import re
from pathlib import Path

import pytest

from thoughtspan._model import names, settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def test_every_attribute_is_described():
    described = read("spans.md") + read("metrics.md") + read("live.md")
    attributes = [value for name, value in vars(names).items() if name.isupper()]
    assert [each for each in attributes if f"`{each}`" not in described] == []


def test_the_page_of_settings_lists_exactly_ours():
    listed = re.findall(r"^\| `THOUGHTSPAN_(\w+)`", read("settings.md"), re.MULTILINE)
    assert sorted(map(str.lower, listed)) == sorted(settings.Options.__annotations__)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_examples_of_instrumenting_run():
    scope = {}
    for code in re.findall(r"```python\n(.*?)```", read("instrumenting.md"), re.DOTALL):
        exec(code, scope)
    assert len(scope["captured"].spans) == 3
