"""Real browsers against the real binary. Each test runs in Chromium, and one that is marked `firefox` also in that."""

from contextlib import contextmanager
from functools import cache

import pytest
from conftest import PATIENCE
from playwright.sync_api import expect, sync_playwright

from . import browsers
from .logs import ROWS, send
from .page import Explorer


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("firefox"):
        metafunc.parametrize("launch", [browsers.chromium, browsers.firefox])


@pytest.fixture
def launch():
    return browsers.chromium


@pytest.fixture(scope="package")
def launch_once():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield cache(lambda launch: launch(playwright))


@pytest.fixture
def browser(launch_once, launch):
    return launch_once(launch)


@contextmanager
def new_explorer(browser, server):
    context = browser.new_context(viewport={"width": 1280, "height": 800}, timezone_id="Asia/Kolkata")
    context.set_default_timeout(PATIENCE * 1000)
    explorer = Explorer(context.new_page(), server)
    yield explorer
    context.close()
    assert explorer.faults == []


@pytest.fixture
def ui(browser, server):
    """A fresh tab, whose local time is UTC+5:30. Any script error, or request to another server, fails the test."""
    with new_explorer(browser, server) as explorer:
        yield explorer


@pytest.fixture
def second_ui(browser, server):
    """As `ui`, for another person. The two share no storage."""
    with new_explorer(browser, server) as explorer:
        yield explorer


@pytest.fixture(scope="module")
def logs(server):
    """The table `logs`."""
    send(server, "logs", ROWS)
