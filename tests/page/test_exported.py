"""The HTML export, which is the page without a server."""

import re
import time
from dataclasses import replace

from playwright.sync_api import expect

from tests.page.chromium import (
    card,
    download,
    drawn,
    entry,
    finding,
    row,
    section,
    serious_findings,
)
from tests.page.recorded import MARKUP
from tests.reading.spans import TRACE, step

TALL = {"width": 1440, "height": 1800}


def exported(viewer, run, folder):
    file = folder / "run.html"
    file.write_bytes(viewer.api.ask("GET", f"/api/runs/{run}/export?format=html").content)
    return file


def test_a_downloaded_file_works_offline(stored, visit, tmp_path):
    served = visit(stored.page(stored.trip, "view=export"), viewport=TALL)
    download(served, "HTML").save_as(file := tmp_path / "run.html")
    served.get_by_role("link", name="Outline").click()
    expect(row(served, "trip_planner")).to_be_visible()

    page = visit(file.as_uri(), offline=True, viewport=TALL)
    finding(page, "Error along the way").get_by_role("link").click()
    expect(card(page, "book_hotel").first).to_have_attribute("data-status", "failed")
    expect(section(page, "Failure")).to_contain_text("503 Service Unavailable")
    expect(page.locator(".brand img")).not_to_have_js_property("naturalWidth", 0)
    expect(page.get_by_text(re.compile("^(Compare|Import|Export|Reconnecting)$"))).to_have_count(0)
    assert not serious_findings(page)

    page.get_by_role("link", name="Agents").click()
    expect(page.locator(".edge").first).to_be_attached()
    page.get_by_role("link", name="Outline").click()
    expect(row(page, "trip_planner")).to_be_visible()
    assert drawn(page) == drawn(served)
    page.get_by_role("button", name="Replay").click()
    expect(row(page, "trip_planner")).to_have_attribute("data-status", "active")
    page.get_by_label("Speed").select_option("4")
    expect(row(page, "trip_planner")).to_have_attribute("data-status", "completed")


def test_on_a_static_host_a_link_opens_and_long_values_are_there(stored, visit, host, tmp_path):
    exported(stored.viewer, stored.research, tmp_path)
    page = visit(f"{host}/run.html#/runs/{stored.research}?view=outline")
    row(page, "read_book").click()
    expect(section(page, "Result")).not_to_contain_text("The end.")
    section(page, "Result").get_by_role("button", name="Show all").click()
    expect(section(page, "Result")).to_contain_text("The end.")
    row(page, "Answer").click()
    page.get_by_role("button", name="Show the whole prompt").click()
    expect(section(page, "Whole prompt")).to_contain_text("Weather in Oslo")

    page.get_by_role("link", name="Runs").click()
    expect(entry(page, stored.research)).to_contain_text("Wet.")
    page.goto(f"{host}/run.html#/runs/{'f' * 32}")
    expect(page.get_by_role("heading", name="This run is not in the file")).to_be_visible()


def test_markup_stays_text_in_the_file(stored, visit, tmp_path):
    page = visit(exported(stored.viewer, stored.markup, tmp_path).as_uri())
    finding(page, "Root cause").get_by_role("link").first.click()
    for part in (
        page.get_by_role("heading", level=1),
        page.locator(".finding"),
        section(page, "Failure"),
    ):
        expect(part).to_contain_text(MARKUP[:60])
    assert not page.locator("img[src=x], #page script, a[href^=javascript]").count()
    assert page.locator("script").count() == 3


def test_the_clock_stands_still_in_a_run_that_was_exported_live(viewer, visit, tmp_path):
    hanging = step(1, name="execute_tool wait", type="tool_call")
    viewer.api.send([replace(hanging, start=time.time_ns(), end=0)], lease="agent")
    page = visit(exported(viewer, TRACE, tmp_path).as_uri())
    expect(card(page, "wait")).to_have_attribute("data-status", "active")
    before = page.locator("main").inner_text()
    page.wait_for_timeout(400)
    assert page.locator("main").inner_text() == before
