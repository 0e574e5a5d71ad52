"""The Logs tab by keyboard: nothing is far, and the focus is never lost."""

import pytest
from playwright.sync_api import expect

from .logs import newest_first

pytestmark = pytest.mark.usefixtures("logs")


def enter(ui, control):
    control.focus()
    ui.page.keyboard.press("Enter")
    ui.settle()
    expect(ui.page.locator("#facets")).to_have_attribute("aria-busy", "false")


def test_the_views_the_rows_and_the_fields_are_a_few_keys_away(ui):
    ui.open()
    keys = ui.page.keyboard

    def tabs_to(control):
        for count in range(25):
            if control.evaluate("control => control === document.activeElement"):
                return count
            keys.press("Tab")
        raise AssertionError("It is too far")

    ui.box.focus()
    assert tabs_to(ui.button("Patterns")) <= 18
    assert tabs_to(ui.rows.first.locator(".line")) <= 8
    keys.press("ArrowDown")
    expect(ui.rows.nth(1).locator(".line")).to_be_focused()
    assert tabs_to(ui.page.get_by_label("Find a field")) == 1
    keys.press("Escape")
    expect(ui.page.locator("#view")).to_be_focused()
    keys.press("2")
    assert ui.state["view"] == ["patterns"]
    keys.press("f")
    expect(ui.page.get_by_label("Find a field")).to_be_focused()


@pytest.mark.firefox
def test_the_focus_stays_on_a_control_that_is_drawn_again(ui):
    ui.open()
    level = ui.page.locator("#legend button", has_text="error")
    for control in (ui.button("cron"), level, ui.page.locator("#facets").get_by_label("Show status as a column")):
        control.locator("..").locator("..").locator("button").first.focus()
        enter(ui, control)
        expect(control).to_be_focused()
    ui.shows(newest_first(lambda row: row["service"] == "cron" and row["level"] == "ERROR"))

    ui.page.keyboard.type("jt\n")
    ui.shows([])
    expect(ui.page.locator("#range")).to_be_focused()


def test_the_focus_moves_to_the_results_when_its_control_is_gone(ui):
    view = ui.page.locator("#view")
    ui.open(view="patterns")
    enter(ui, ui.page.locator(".pattern .template").first)
    expect(ui.rows.first).to_be_visible()
    expect(view).to_be_focused()

    ui.page.keyboard.type("j\n")
    enter(ui, ui.page.locator(".details").get_by_label("Exclude host"))
    expect(view).to_be_focused()
    ui.search("nothing")
    enter(ui, ui.button("Clear the search"))
    expect(view).to_be_focused()

    ui.page.keyboard.type("jjc")
    expect(ui.page.locator(".anchor .line")).to_be_focused()
    ui.page.keyboard.press("Escape")
    expect(ui.rows.nth(1).locator(".line")).to_be_focused()
    enter(ui, ui.button("Live"))
    ui.button("Pause").focus()
    ui.page.keyboard.press("l")
    expect(ui.page.locator("#controls:focus-within")).to_be_visible()
