"""Rows: how they look, open, scroll and arrive, and their context."""

import random
import time

import pytest
from playwright.sync_api import expect

from .logs import ROWS, SECOND, START, newest_first, send

pytestmark = pytest.mark.usefixtures("logs")


def test_matches_are_marked_and_levels_coloured(ui):
    ui.open(q='(refused OR time* OR "cache miss") -served')
    assert set(ui.page.locator("#view mark").all_text_contents()) == {"REFUSED", "Time", "time", "cache miss"}
    pairs = ui.page.locator("#view .level").evaluate_all(
        "all => all.map(e => [e.textContent, getComputedStyle(e).color])"
    )
    colors = dict(pairs)
    assert len(set(colors.values())) == len(colors) == 4


@pytest.mark.firefox
def test_a_row_opens_and_columns_are_chosen(ui):
    ui.open(tz="utc")
    newest = ROWS[-1]
    ui.rows.first.click()
    fields = {name: value for _, name, value in ui.cells(".details tr")}
    assert fields == {name: str(value) for name, value in newest.items()} | {"ts": "2024-03-01 10:29:55.000000000"}

    ui.page.locator(".details").get_by_label("Show status as a column").click()
    ui.press("Remove the column host")
    expected = ["2024-03-01 10:29:55.000", newest["level"], newest["service"], str(newest["status"]), newest["message"]]
    assert ui.cells(".row > .line")[0] == expected
    ui.page.reload()
    ui.settle()
    assert ui.cells(".row > .line")[0] == expected


def test_a_materialized_time_and_message_are_shown(ui, server, table):
    columns = "n UInt32, ts DateTime MATERIALIZED toDateTime(n), message String MATERIALIZED concat('n', toString(n))"
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} ({columns}) ORDER BY ()")
        client.execute(f"INSERT INTO {table} (n) VALUES", [(6,), (5,)])
    ui.open(table=table)
    ui.shows(["n6", "n5"])


def test_a_maps_entries_are_fields(ui, server, table):
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (Timestamp DateTime, Body String, attrs Map(String, String)) ORDER BY ()")
        client.execute(f"INSERT INTO {table} VALUES", [(5, "one", {"k": "x"}), (6, "two", {"k": "it's\\\t", "j": ""})])
    ui.open(table=table)
    ui.rows.first.click()
    assert [cells[1:] for cells in ui.cells(".details tr")[2:]] == [["k", "it's\\\t"], ["j", ""]]
    ui.page.get_by_label("Exclude k").click()
    ui.shows(["one"])


def test_scrolling_neither_repeats_nor_drops_among_equal_times_and_during_ingest(ui, server, table):
    rng = random.Random(2)
    rows = [{"ts": START + rng.randrange(3), "host": rng.choice("abc"), "message": f"m{n}"} for n in range(450)]
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (ts DateTime64(9), host String, message String) ORDER BY (host, ts)")
        send(server, table, rows)
        ui.open(table=table)

        def ingest():
            send(server, table, [{"ts": START + offset, "host": "a", "message": "late"} for offset in range(3)])
            client.execute(f"OPTIMIZE TABLE {table} FINAL")

        seen = ui.scroll_to_end(ingest)
    assert seen == [row["message"] for row in sorted(rows, key=lambda row: row["ts"])[::-1]]


@pytest.mark.parametrize("time_type", ["Nullable(DateTime)", "Nullable(UInt8)"], ids=["some times", "no times"])
def test_rows_without_a_time_come_last(ui, server, table, time_type):
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (at {time_type}, message String) ORDER BY ()")
        client.execute(f"INSERT INTO {table} SELECT if(number < 150, NULL, 7), toString(number) FROM numbers(300)")
    ui.open(table=table, range="all")
    expect(ui.page.locator("#total")).to_have_text("300 rows")
    assert ui.scroll_to_end() == [str(number) for number in reversed(range(300))]


@pytest.mark.firefox
def test_context_shows_the_neighbours_from_one_source(ui):
    anchor = ROWS[200]
    ui.open(q=f'"{anchor["message"]}"')
    ui.rows.first.click()
    ui.press("Show context")
    lines = ui.page.locator("#context .message")

    def around(*fields, before=30):
        same = [row["message"] for row in ROWS if all(row[field] == anchor[field] for field in fields)]
        at = same.index(anchor["message"])
        return same[max(at - before, 0) : at + 31]

    expect(lines).to_have_text(around("service", "host"))
    expect(ui.page.locator(".anchor .message")).to_have_text(anchor["message"])
    ui.page.reload()
    ui.page.get_by_role("checkbox", name="host").click()
    expect(lines).to_have_text(around("service"))
    ui.press("Earlier lines")
    expect(lines).to_have_text(around("service", before=60))
    ui.page.keyboard.press("Escape")
    expect(ui.page.locator("#context")).to_be_hidden()
    assert "context" not in ui.state
    assert ui.messages.all_text_contents() == newest_first(lambda row: row is anchor)


@pytest.mark.firefox
def test_the_live_tail_shows_each_arrival_once_and_pauses(ui, server, table):
    send(server, table, [{"message": "hit first"}])
    ui.open(table=table, q="hit")
    ui.press("Live")
    late = {"message": "hit late", "ts": time.time_ns() - 9000 * SECOND}
    send(server, table, [{"message": "hit second"}, {"message": "miss"}, late])
    expect(ui.messages).to_have_text(["hit late", "hit second", "hit first"])

    ui.press("Pause")
    send(server, table, [{"message": "hit paused", "level": "warn"}])
    ui.page.wait_for_timeout(1000)
    assert ui.rows.count() == 3
    ui.press("Resume")
    expect(ui.messages).to_have_text(["hit paused", "hit late", "hit second", "hit first"])
    expect(ui.rows.first.locator(".level")).to_have_text("warn")
    expect(ui.page.locator("#total")).to_have_text("3 rows")

    ui.press("Pause")
    send(server, table, [{"message": f"hit {number}"} for number in range(620)])
    ui.press("Resume")
    expect(ui.page.locator("#view")).to_contain_text("120 more rows arrived here")
    assert ui.messages.all_text_contents()[:501] == [*(f"hit {number}" for number in range(619, 119, -1)), "hit paused"]
