"""Logging in and out."""

import unittest

from playwright.sync_api import expect
from visit import HOME, LINK, Visit, new_token, windlass


class Session(Visit):
    def test_a_link_logs_in_once_and_leaves_the_address_bar(self) -> None:
        self.page.goto(LINK)
        expect(self.page.get_by_role("heading", name="No resources yet")).to_be_visible()
        expect(self.page).to_have_url(f"{HOME}#/")
        self.assertEqual(self.page.evaluate("document.cookie"), "")
        self.page.reload()
        expect(self.connection).to_have_text("Live")

        # Logging out ends the open watch, which may send the page to ask who it is.
        self.expected_statuses = [401]
        self.button("Log out").click()
        expect(self.page.get_by_label("Token")).to_be_visible()
        self.page.goto(LINK)
        expect(self.page.get_by_role("alert")).to_contain_text("used already")

    def test_a_token_logs_in_until_it_is_revoked(self) -> None:
        self.expected_statuses = [401]
        self.go("runners")
        self.submit_token("wrong")
        expect(self.page.get_by_role("alert")).to_contain_text("token")
        token = new_token("ann", "viewer")
        self.submit_token(token)
        expect(self.page.get_by_role("table", name="Runners")).to_contain_text("Connected")
        expect(self.page.get_by_role("banner")).to_contain_text("ann")
        self.assertNotIn(token, str(self.page.context.storage_state()))

        windlass("token", "revoke", "ann")
        expect(self.page.get_by_role("alert")).to_contain_text("session has ended")


unittest.main()
