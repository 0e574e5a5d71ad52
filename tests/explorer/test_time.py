"""The histogram and the time range."""

import time
from collections import Counter
from datetime import datetime

import pytest
from playwright.sync_api import expect

from .logs import ROWS, SECOND, START, newest_first, send

pytestmark = pytest.mark.usefixtures("logs")


def span(ui):
    return [round(datetime.fromisoformat(ui.state[end][0]).timestamp() * 1000) * 10**6 for end in ("from", "to")]


@pytest.mark.firefox
def test_the_histogram_counts_by_level_and_a_drag_zooms(ui):
    ui.open(**{"from": "2024-03-01T10:00:00Z", "to": "2024-03-01T10:30:00Z", "tz": "utc"})
    levels = ["error", "warn", "info", "debug"]
    counts = Counter(row["level"].lower() for row in ROWS)
    expect(ui.page.locator("#legend button")).to_have_text([f"{level} {counts[level]}" for level in levels])
    pixels = ui.pixels("#histogram canvas", *levels)
    assert [count / sum(pixels) for count in pixels] == pytest.approx([counts[x] / len(ROWS) for x in levels], abs=0.02)

    plot = ui.page.locator("#histogram .u-over").bounding_box()
    middle = plot["y"] + plot["height"] / 2
    ui.page.mouse.move(plot["x"] + plot["width"] * 0.254, middle)
    bucket = Counter(row["level"].lower() for row in ROWS[90:93])
    expected = ["2024-03-01 10:07:30 – 10:07:45", *(f"{level} {bucket[level]}" for level in levels)]
    expect(ui.page.locator(".tooltip > div")).to_have_text(expected)
    ui.page.mouse.down()
    ui.page.mouse.move(plot["x"] + plot["width"] * 0.5, middle, steps=3)
    ui.page.mouse.up()
    start, end = span(ui)
    assert [(start - START) / SECOND, (end - START) / SECOND] == pytest.approx([457, 900], abs=5)
    ui.shows(newest_first(lambda row: start <= row["ts"] < end))

    ui.page.locator("#legend button", has_text="error").click()
    ui.shows(newest_first(lambda row: start <= row["ts"] < end and row["level"] == "ERROR"))


def test_the_default_is_the_last_hour_or_else_the_newest(ui, server, table):
    def send_aged(**minutes):
        now = time.time_ns()
        send(server, table, [{"message": text, "ts": now - age * 60 * SECOND} for text, age in minutes.items()])

    send_aged(oldest=600, older=250, old=200)
    ui.open(table=table)
    ui.shows(["old", "older"])
    expect(ui.page.locator("#range")).to_have_text("Newest hour")

    send_aged(recent=30, future=-600)
    ui.press("Search")
    ui.shows(["recent"])
    ui.press("Last hour")
    ui.press("Last 12 hours")
    ui.shows(["recent", "old", "older", "oldest"])
    assert ui.state["range"] == ["12h"]


def test_times_are_typed_and_shown_in_local_time_or_utc(ui):
    ui.open()
    ui.page.locator("#range").click()
    ui.page.get_by_label("From", exact=True).fill("2024-02-30 15:31")
    ui.press("Apply")
    expect(ui.page.locator("#time-mistake")).to_contain_text("“2024-02-30 15:31” is not a time")
    ui.page.get_by_label("From", exact=True).fill(" 2024-03-01 15:31 ")
    ui.page.get_by_label("To", exact=True).fill("2024-03-01T11:02:00,000+0100")
    ui.press("Apply")
    assert span(ui) == [START + 60 * SECOND, START + 120 * SECOND]
    ui.shows([row["message"] for row in reversed(ROWS[12:24])])
    expect(ui.rows.first).to_contain_text("2024-03-01 15:31:55.000")
    ui.press("Local time")
    expect(ui.rows.first).to_contain_text("2024-03-01 10:01:55.000")

    ui.press("Zoom out")
    assert span(ui) == [START, START + 180 * SECOND]
    ui.press("Later")
    ui.shows([row["message"] for row in reversed(ROWS[36:72])])


@pytest.mark.parametrize("column", ["DateTime('Asia/Tokyo')", "DateTime64(1)", "DateTime64(3, 'America/Lima')"])
def test_a_range_is_exact_for_any_type_of_time(ui, server, table, column):
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (ts {column}, message String) ORDER BY ts")
    send(server, table, [{"ts": START + second * SECOND, "message": f"s{second}"} for second in range(5)])
    ui.open(table=table, tz="utc", **{"from": "2024-03-01T10:00:01.001Z", "to": "2024-03-01T10:00:03.001Z"})
    ui.shows(["s3", "s2"])
    expect(ui.rows.first).to_contain_text("2024-03-01 10:00:03")
    assert ui.pixels("#histogram canvas", "info")[0] > 0
    send(server, table, [{"message": "just now"}])
    ui.open(table=table)
    ui.shows(["just now"])
    expect(ui.page.locator("#range")).to_have_text("Last hour")


@pytest.mark.parametrize("column", ["DateTime", "DateTime64(9)"])
def test_a_range_may_reach_past_what_the_column_can_hold(ui, server, table, column):
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (ts {column}, message String) ORDER BY ts")
    send(server, table, [{"ts": 0, "message": "epoch"}, {"ts": START, "message": "later"}])
    for state in ({"range": "all"}, {"range": "9999w"}, {"from": "0001-01-02", "to": "9999-12-30"}):
        ui.open(table=table, **state)
        ui.shows(["later", "epoch"])
        assert ui.pixels("#histogram canvas", "info")[0] > 0
    ui.press("Zoom out")
    ui.shows(["later", "epoch"])
