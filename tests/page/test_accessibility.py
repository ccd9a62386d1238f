"""Every view, in both themes and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.page.chromium import DESKTOP, PHONE, serious_findings


def views(stored):
    """Each address, with something that is there once it has loaded."""
    steps = stored.viewer.steps(stored.trip)
    failed = next(step["id"] for step in steps if step["error_origin"])
    model = next(step["id"] for step in steps if step["thought"])
    return {
        stored.page(): ".usage",
        stored.page("", f"group=conversation&compare={stored.trip}"): ".conversation",
        stored.page(stored.failing): ".finding",
        stored.page(stored.trip, f"step={failed}"): ".frames",
        stored.page(stored.trip, f"view=outline&step={model}"): ".messages",
        stored.page(stored.trip, "view=timeline&at=700"): ".replay",
        stored.page(stored.trip, "view=agents"): ".edge",
        stored.page(stored.trip, "view=export"): ".diagrams img",
        stored.viewer.comparison(stored.trip, stored.fixed): ".pair",
        stored.viewer.comparison(stored.markup, stored.research): ".pair mark",
        f"{stored.viewer.address}/#/approvals": ".desk .notice",
        stored.page("f" * 32): ".notice code",
    }


@pytest.mark.parametrize(
    ("theme", "device"),
    [("light", DESKTOP), ("dark", DESKTOP), ("light", PHONE)],
    ids=["light", "dark", "phone"],
)
def test_no_view_has_a_serious_finding_or_spills_sideways(stored, visit, theme, device):
    page = visit(stored.page(), color_scheme=theme, reduced_motion="reduce", **device)
    for address, sign in views(stored).items():
        page.goto(address)
        expect(page.locator(sign).first).to_be_attached()
        assert not serious_findings(page), address
        width = page.evaluate("document.documentElement.scrollWidth")
        assert width == device["viewport"]["width"], address


def test_a_chosen_theme_beats_the_systems_and_is_remembered(stored, visit):
    page = visit(stored.page(), color_scheme="dark")
    root = page.locator("html")
    dark = root.evaluate("root => getComputedStyle(root).backgroundColor")
    page.get_by_role("button", name="Theme: system").click()
    page.reload()
    expect(page.get_by_role("button", name="Theme: light")).to_be_visible()
    expect(root).not_to_have_css("background-color", dark)
