"""Times and bars in the page's zone, and senders whose clocks are ahead."""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from .logs import ROWS, SECOND, START, newest_first, send
from .page import Explorer

pytestmark = pytest.mark.usefixtures("logs")

BARS = """async () => {
    const { prepare } = await import("/ui/js/logs/search.js");
    const { countBuckets } = await import("/ui/js/logs/buckets.js");
    const { spans, series } = await countBuckets(await prepare(new AbortController().signal));
    return spans.map(({ from }, at) => [from / 1000, series[0].counts[at]]);
}"""


@pytest.fixture
def ui_in(browser, server):
    contexts = []

    def explorer(zone):
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 800}, timezone_id=zone))
        return Explorer(contexts[-1].new_page(), server)

    yield explorer
    for context in contexts:
        context.close()


def test_a_time_with_no_zone_is_in_the_pages_zone(ui):
    second_minute = [row["message"] for row in reversed(ROWS[12:24])]
    ui.open(**{"from": "2024-03-01T15:31:00", "to": "2024-03-01T15:32"})
    ui.shows(second_minute)
    ui.press("Local time")
    ui.shows([])
    ui.page.locator("#range").click()
    ui.page.get_by_label("From", exact=True).fill("2024-03-01T10:01:00")
    ui.page.get_by_label("To", exact=True).fill("2024-03-01T10:02:00")
    ui.press("Apply")
    ui.shows(second_minute)

    ui.open(q="ts:>=2024-03-01T15:50:00", range="all")
    ui.shows(newest_first(lambda row: row["ts"] >= START + 1200 * SECOND))
    ui.press("Local time")
    ui.shows([])


def test_a_row_from_a_fast_clock_is_in_the_last_hour(ui, server, table):
    def send_ahead(**minutes):
        now = time.time_ns()
        send(server, table, [{"message": text, "ts": now + lead * 60 * SECOND} for text, lead in minutes.items()])

    send_ahead(old=-300, next_year=525_600)
    ui.open(table=table)
    ui.shows(["old"])
    send_ahead(ahead=2)
    ui.press("Search")
    ui.shows(["ahead"])
    expect(ui.page.locator("#range")).to_have_text("Last hour")
    send_ahead(further=40, recent=-1)
    ui.open(table=table, range="5m")
    ui.shows(["further", "ahead", "recent"])
    assert sum(count for _, count in ui.page.evaluate(BARS)) == 3


@pytest.fixture(scope="module")
def year(server):
    """The table `year`, with a row every 35 minutes, and the times of those."""
    start = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
    server.post("CREATE TABLE year (ts DateTime, message String) ORDER BY ts")
    server.post(f"INSERT INTO year SELECT {start} + 2100 * number, '' FROM numbers(15000)")
    return [start + 2100 * number for number in range(15_000)]


@pytest.mark.parametrize(
    ("zone", "changes"),
    [
        ("Europe/Berlin", ["2024-03-31", "2024-10-27"]),
        ("Asia/Kathmandu", ["2024-06-01"]),
        ("America/Santiago", ["2024-09-08"]),
    ],
)
def test_bars_start_at_round_local_times(ui_in, year, zone, changes):
    """Berlin's clocks change at 02:00, Santiago's skip midnight, and Kathmandu is 5:45 ahead."""
    ui = ui_in(zone)
    ui.open(table="year")
    for change in changes:
        for days, minutes in ((1, 30), (2, 60), (12, 360), (45, 1440)):
            middle = datetime.fromisoformat(change).replace(tzinfo=UTC)
            start, end = middle - timedelta(days), middle + timedelta(days)

            def bar(instant, minutes=minutes):
                local = datetime.fromtimestamp(instant, ZoneInfo(zone))
                # The hour that comes twice has bars of its own.
                return local.date(), (local.hour * 60 + local.minute) // minutes, minutes <= 60 and local.fold

            url = f"/ui?table=year&from={start:%FT%TZ}&to={end:%FT%TZ}"
            ui.page.evaluate("url => history.replaceState(history.state, '', url)", url)
            bars = ui.page.evaluate(BARS)
            expected = Counter(bar(instant) for instant in year if start.timestamp() <= instant < end.timestamp())
            assert [(bar(first), count) for first, count in bars if count] == list(expected.items())
            assert all(bar(first - 1) != bar(first) for first, _ in bars)
    assert ui.faults == []


def test_a_click_on_a_long_day_zooms_to_all_of_it_and_the_picker_keeps_a_repeated_hour(ui_in, year):
    ui = ui_in("Europe/Berlin")
    ui.open(table="year", **{"from": "2024-09-17", "to": "2024-12-07"})
    ui.page.locator("#histogram .u-over").hover()
    expect(ui.page.locator(".tooltip")).to_contain_text("2024-10-27 00:00:00 – 2024-10-28 00:00:00")
    ui.page.locator("#histogram .u-over").click()
    assert (ui.state["from"], ui.state["to"]) == (["2024-10-26T22:00:00.000Z"], ["2024-10-27T23:00:00.000Z"])

    both = {"from": ["2024-10-27T00:30:00.000Z"], "to": ["2024-10-27T01:30:00.000Z"], "table": ["year"]}
    ui.open(**both)
    ui.page.locator("#range").click()
    expect(ui.page.get_by_label("To", exact=True)).to_have_value("2024-10-27 02:30:00+01:00")
    ui.press("Apply")
    expect(ui.page.locator("#time-picker")).to_be_hidden()
    assert ui.state == both


def test_a_result_tells_the_two_passes_of_a_repeated_hour_apart(ui_in):
    ui = ui_in("America/New_York")
    ui.open(tab="sql", sql="SELECT toDateTime('2024-11-03 05:30:00', 'UTC') + number * 3600 FROM numbers(3)")
    assert ui.cells(".result tbody tr") == [
        ["2024-11-03 01:30:00"],
        ["2024-11-03 01:30:00-05:00"],
        ["2024-11-03 02:30:00"],
    ]
