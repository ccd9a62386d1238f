"""A viewer that needs tokens."""

from playwright.sync_api import expect

from tests.page import recorded
from tests.page.chromium import card, drag, serious_findings
from tests.page.processes import Viewer, token


def test_a_shared_link_asks_for_a_token_until_it_is_revoked(visit, tmp_path):
    db = tmp_path / "runs.db"
    sender, reader = (token(db, "create", role, f"--role={role}") for role in ("ingest", "read"))
    with Viewer(db, "--require-tokens") as viewer:
        run = viewer.store(recorded.research(), Authorization=f"Bearer {sender}")
        page = visit(viewer.page(run), expected="status of 40[13]|WebSocket connection")

        def sign_in(secret):
            page.get_by_label("Token").fill(secret)
            page.keyboard.press("Enter")

        sign_in(sender)
        expect(page.get_by_role("alert")).to_contain_text("may only send spans")
        assert not serious_findings(page)
        sign_in(reader)
        expect(card(page, "read_book")).to_be_visible()
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        expect(page.get_by_role("button", name="Delete this run")).to_have_count(0)
        expect(page.get_by_role("button", name="Import")).to_have_count(0)
        with drag(page, __file__):
            pass
        expect(page.get_by_role("alert")).to_contain_text("needs a token with the role operate")

        token(db, "revoke", "read")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        expect(page.locator(".card")).to_have_count(0)
        page.close()
