"""An outage of the scheduler, which the test that runs this brings about when it is asked to."""

import unittest

from playwright.sync_api import expect
from visit import LINK, Visit, apply, open_gate, resource, script


class Outage(Visit):
    def test_views_catch_up_with_no_line_lost_or_doubled_and_a_link_stays_good(self) -> None:
        self.expected_statuses = [503]
        slow = script("slow", "echo before; pass-gate outage; echo after")
        apply(resource("app", {"tasks": [slow]}))
        self.visit()
        self.link("app").click()
        self.task("slow", "Running").click()
        expect(self.log).to_contain_text("before")

        print("Stop the scheduler.")
        expect(self.connection).to_have_text("Not live")
        newcomer = self.browser.new_page()
        newcomer.goto(LINK)
        expect(newcomer.get_by_role("heading", name="Reconnecting")).to_be_visible()
        open_gate("outage")
        print("Start the scheduler.")
        expect(self.task("slow", "Succeeded")).to_be_visible()
        expect(self.log).to_contain_text("after")
        self.assertEqual(self.log.inner_text().count("before"), 1)
        self.link("Fleet").click()
        expect(self.button("Ready 1")).to_be_visible()
        expect(self.connection).to_have_text("Live")
        expect(newcomer.get_by_role("link", name="app")).to_be_visible()


unittest.main()
