"""The SQL tab: running a query, and exporting its result."""

import csv
import json
from collections import Counter

import pytest
from conftest import ENDLESS, wait_until
from playwright.sync_api import expect

from .logs import ROWS
from .sql_tab import export, run

pytestmark = pytest.mark.usefixtures("logs")


@pytest.mark.firefox
def test_a_result_is_a_table_and_a_time_series_is_a_chart_too(ui):
    ui.open(q="refused", tz="utc")
    ui.page.locator("#translated").click()
    expect(ui.page.locator(".result tbody tr")).to_have_count(sum("REFUSED" in row["message"] for row in ROWS))
    expect(ui.page.get_by_role("figure", name="Chart")).to_have_count(0)

    run(ui, "SELECT toStartOfTenMinutes(ts) AS slot, host, count() FROM logs GROUP BY slot, host ORDER BY slot, host")
    ui.settle()
    counts = Counter((f"2024-03-01 10:{number // 120}0:00", row["host"]) for number, row in enumerate(ROWS))
    assert ui.cells(".result tbody tr") == [[*key, str(count)] for key, count in sorted(counts.items())]
    expect(ui.page.locator(".series .u-label")).to_have_text(["Time", "a", "b"])
    assert all(ui.pixels(".series canvas", "line-0", "line-1"))


def test_exports_keep_text_as_text_and_hold_every_row(ui):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", 'a,"b"\nc', "ünï"]
    literal = ", ".join("'" + text + "'" for text in texts)
    ui.open(
        tab="sql",
        sql=f"SELECT arrayJoin([{literal}]) AS `=x`, -5 AS n, 18446744073709551615 AS big, NULL AS no, [1] AS a",
    )
    with export(ui, "CSV").open(encoding="utf-8-sig", newline="") as file:
        header, *records = csv.reader(file)
    assert header == ["'=x", "n", "big", "no", "a"]
    guarded = ["'" + text for text in texts[:5]] + texts[5:]
    assert records == [[text, "-5", "18446744073709551615", "", "[1]"] for text in guarded]
    lines = export(ui, "NDJSON").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"=x": x, "n": -5, "big": 2**64 - 1, "no": None, "a": [1]} for x in texts]

    run(ui, "SELECT number FROM numbers(12345);")
    expect(ui.page.locator("#sql-work")).to_contain_text("The first 10,000 rows")
    assert export(ui, "CSV").read_text().split()[1:] == [str(number) for number in range(12345)]
    assert len(export(ui, "NDJSON").read_text().splitlines()) == 12345


def test_a_link_cannot_change_anything(ui, server):
    for sql in ("DROP TABLE logs", "INSERT INTO logs (message) VALUES ('x')", "KILL QUERY WHERE 1"):
        ui.open(tab="sql", sql=sql)
        expect(ui.page.get_by_role("alert")).to_contain_text("The explorer only reads")
        expect(ui.button("Export NDJSON")).to_be_disabled()
    with server.client() as client:
        assert client.execute("SELECT count() FROM logs") == [(len(ROWS),)]


def test_a_new_query_or_cancel_stops_the_last_on_the_server(ui, server):
    with server.client() as client:

        def is_running():
            return (ENDLESS,) in client.execute("SELECT query FROM system.processes")

        ui.open(tab="sql")
        for stop in (lambda: run(ui, "SELECT 42"), ui.button("Cancel").click):
            run(ui, ENDLESS)
            wait_until(is_running)
            stop()
            wait_until(lambda: not is_running())
        expect(ui.page.locator("#sql-view")).to_have_text("The query was cancelled")


def test_both_exports_name_the_instant_as_summer_time_ends(ui):
    ui.open(
        tab="sql",
        sql="""SELECT toDateTime(1729989000 + number * 3600, 'Europe/Berlin') AS t, toString(t) AS clock,
            toDateTime64(t, 3, 'Europe/Berlin') AS fine, toNullable(t) AS maybe, [[t]] AS a, map('k', t) AS m,
            map(t, 1) AS keyed, (1, [t]) AS pair FROM numbers(2)""",
    )
    instants, clock = ["2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z"], "2024-10-27 02:30:00"
    with export(ui, "CSV").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [
            [t, clock, t[:-1] + ".000Z", t, f"[['{t}']]", f"{{'k':'{t}'}}", f"{{'{t}':1}}", f"(1,['{t}'])"]
            for t in instants
        ]
    assert [list(json.loads(line).values()) for line in export(ui, "NDJSON").read_text().splitlines()] == [
        [t, clock, t[:-1] + ".000Z", t, [[t]], {"k": t}, {t: 1}, [1, [t]]] for t in instants
    ]
