"""Choosing the time that the Why view asks about."""

from datetime import datetime

import pytest
from playwright.sync_api import expect

from .logs import SECOND, START

pytestmark = pytest.mark.usefixtures("logs")

HALF_HOUR = {"from": "2024-03-01T10:00:00Z", "to": "2024-03-01T10:30:00Z"}


def seconds_in(times):
    return [datetime.fromisoformat(time).timestamp() - START / SECOND for time in times]


def test_a_drag_in_the_why_view_shades_a_span_and_does_not_zoom(ui):
    ui.open(view="why", **HALF_HOUR)
    ui.drag(0.25, 0.5)
    assert seconds_in(ui.state["why"][0].split("/")) == pytest.approx([450, 900], abs=5)
    assert ui.state["from"] == [HALF_HOUR["from"]]
    ui.page.reload()
    ui.settle()
    shade = ui.page.locator(".why-span")
    box, plot = shade.bounding_box(), ui.page.locator("#histogram .u-over").bounding_box()
    shares = [(box["x"] - plot["x"]) / plot["width"], box["width"] / plot["width"]]
    assert shares == pytest.approx([0.25, 0.25], abs=0.01)

    ui.drag(0.754, 0.754)
    assert seconds_in(ui.state["why"][0].split("/")) == [1350, 1365]
    ui.press("Zoom out")
    assert "why" not in ui.state
    expect(shade).to_be_hidden()


def test_after_a_drag_among_the_rows_a_key_asks_about_that_range(ui):
    ui.open(why="2024-03-01T10:01:00Z/2024-03-01T10:02:00Z", **HALF_HOUR)
    expect(ui.button("What changed here?")).to_be_visible()
    ui.drag(0.25, 0.5)
    ui.settle()
    ui.page.keyboard.press("w")
    assert (ui.state["view"], ui.state.get("why")) == (["why"], None)
    assert seconds_in(ui.state["from"] + ui.state["to"]) == pytest.approx([450, 900], abs=5)
    expect(ui.button("Why")).to_be_focused()


def test_the_bars_stay_in_place_when_a_span_is_chosen(ui):
    ui.page.set_viewport_size({"width": 1150, "height": 800})
    ui.open(**HALF_HOUR)
    total, bars = (ui.page.locator(selector).bounding_box() for selector in ("#total", "#histogram"))
    assert bars["y"] - total["y"] < 2 * total["height"]
    ui.press("Why")
    ui.drag(0.25, 0.5)
    expect(ui.button("Ask about the whole range")).to_be_visible()
    assert ui.page.locator("#histogram").bounding_box() == bars
