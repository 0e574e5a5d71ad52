"""Chromium, found on PATH, against the real binary."""

import pytest
from conftest import PATIENCE, program
from playwright.sync_api import expect, sync_playwright

from .logs import ROWS, send
from .page import Explorer


@pytest.fixture(scope="package")
def browser():
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        # People's browsers have this cache.
        yield playwright.chromium.launch(executable_path=chromium, ignore_default_args=["--disable-back-forward-cache"])


@pytest.fixture
def ui(browser, server):
    """A fresh tab, whose local time is UTC+5:30. Any script error, or request to another server, fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, timezone_id="Asia/Kolkata")
    context.set_default_timeout(PATIENCE * 1000)
    explorer = Explorer(context.new_page(), server)
    yield explorer
    context.close()
    assert explorer.faults == []


@pytest.fixture(scope="module")
def logs(server):
    """The table `logs`."""
    send(server, "logs", ROWS)
