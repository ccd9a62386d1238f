"""A stored run, played again."""

import re

from playwright.sync_api import expect

from tests.page.chromium import card, drawn, row, section


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_stepping_shows_the_run_as_it_stood(stored, visit):
    page = visit(stored.page(stored.research, "at=0"))
    expect(page.locator(".card")).to_have_count(1)
    expect(card(page, "helper")).not_to_contain_text("Wet.")
    for _ in range(4):
        button(page, "Step forward").click()
    tool = card(page, "read_book")
    expect(tool).to_have_attribute("data-status", "active")
    tool.click()
    expect(section(page, "Why this call")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("It rained")

    expect(page).not_to_have_url(re.compile("at=0(&|$)"))
    expect(card(visit(page.url), "read_book")).to_have_attribute("data-status", "active")
    button(page, "Step back").click()
    expect(tool).to_have_count(0)


def test_play_pause_speed_and_scrubber(stored, visit):
    page = visit(stored.page(stored.trip, "view=outline"), viewport={"width": 1440, "height": 1600})
    root = row(page, "trip_planner")
    expect(root).to_have_attribute("data-status", "completed")
    whole = drawn(page)

    button(page, "Replay").click()
    page.get_by_label("Speed").select_option("0.05")
    expect(row(page, "plan")).to_be_visible()
    button(page, "Pause").click()
    expect(page).to_have_url(re.compile("at="))
    expect(root).to_have_attribute("data-status", "active")
    early = len(drawn(page))

    page.get_by_role("slider").fill("800")
    expect(row(page, "transfer_agent")).to_be_visible()
    assert early < len(drawn(page)) < len(whole)

    page.get_by_label("Speed").select_option("4")
    button(page, "Play").click()
    expect(root).to_have_attribute("data-status", "completed")
    expect(button(page, "Play")).to_be_visible()
    assert drawn(page) == whole
    button(page, "Leave the replay").click()
    expect(page).not_to_have_url(re.compile("at="))
