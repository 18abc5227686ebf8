"""Headless Chromium for tests. `pytest_plugins = ["headless"]` gives a module the `tab` fixture.

Without a browser the tests skip, or fail if TERAHISTO_REQUIRE_BROWSER is set.
PYTEST_DONT_REWRITE
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1366, "height": 700}
NARROW = {"width": 390, "height": 800}
#: Names that a careless page, figure or spreadsheet would read as something other than text.
AWKWARD = ("<img src=x>", "=1+1", "$a_$", "浸润癌", "_x", "</script><b>&amp;\"'")

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


class Tab:
    """A Playwright `page`, with its console `errors` and the address of each of its `requests`."""

    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        page.on("console", self._note_message)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("websocket", lambda socket: self.requests.append(socket.url))

    def open_report(self, path):
        """Open a report from disk, and wait until its maps are drawn."""
        self.page.goto(Path(path).resolve().as_uri())
        self.page.locator(".map:not(.ready)").first.wait_for(state="detached")
        return self.page

    def requests_outside(self, *prefixes):
        """The requests for anything but embedded data and addresses that start so."""
        return [url for url in self.requests if not url.startswith(("data:", "blob:", *prefixes))]

    def _note_message(self, message):
        if message.type == "error":
            self.errors.append(message.text)


@pytest.fixture(scope="module")
def chromium():
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("TERAHISTO_REQUIRE_BROWSER") else pytest.skip
        give_up("No Chromium is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(chromium):
    """A fresh tab at laptop size. The test fails if the page logs an error."""
    with chromium.new_context(viewport=LAPTOP) as context:
        opened = Tab(context.new_page())
        yield opened
    assert not opened.errors, opened.errors
