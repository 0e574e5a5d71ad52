"""The SQL tab, and the granule map."""

import csv
import json
from collections import Counter

import pytest
from conftest import ENDLESS, wait_until
from playwright.sync_api import expect

from .logs import ROWS

pytestmark = pytest.mark.usefixtures("logs")


def run(ui, sql):
    ui.page.get_by_label("SQL", exact=True).fill(sql)
    ui.page.keyboard.press("Control+Enter")


def export(ui, kind):
    with ui.page.expect_download() as download:
        ui.press(f"Export {kind}")
    return download.value.path()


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


def fates(ui):
    return {label: int(count.replace(",", "")) for label, count, *_ in ui.cells(".fates tr")}


def fill_granules(client, table, count):
    """Each of two rows."""
    client.execute(f"CREATE TABLE {table} (ts DateTime, n UInt32) ORDER BY ts SETTINGS index_granularity = 2")
    client.execute(f"INSERT INTO {table} SELECT 1700000000 + number, number FROM numbers({count * 2})")
    client.execute(f"OPTIMIZE TABLE {table} FINAL")


def test_the_granule_map_draws_what_the_engine_recorded_and_obeys_the_switches(ui, server, table):
    with server.client() as client:
        fill_granules(client, table, 500)
        ui.open(table=table, q="n:<800", view="granules")
        [logged] = client.execute(
            "SELECT granules_disqualified, granules_pruned_by_threshold, granules_read FROM system.query_log "
            f"WHERE query LIKE 'SELECT %_row%, _seq FROM `{table}`%'"
        )
    shown = fates(ui)
    assert (shown["Disqualified"], shown["Pruned by the threshold"], shown["Read"]) == logged
    assert all(logged)
    assert sum(shown.values()) == 500
    pixels = ui.pixels(".map canvas", "disqualified", "pruned", "qualified", "ambivalent", "read")
    assert [count * 500 / sum(pixels) for count in pixels] == list(shown.values())

    for switch in ("Classify by indexes", "Read the best first", "Prune by the threshold", "Read in the key's order"):
        ui.page.get_by_role("switch", name=switch).click()
        ui.settle()
    assert fates(ui)["Read"] == 500
    assert len(ui.state["off"]) == 4


def test_one_read_granule_shows_among_very_many(ui, server, table):
    with server.client() as client:
        fill_granules(client, table, 20_000)
    ui.open(tab="sql", view="granules", sql=f"SELECT ts FROM {table} WHERE n = 12345")
    assert fates(ui) == {
        "Disqualified": 19_999,
        "Pruned by the threshold": 0,
        "Qualified": 0,
        "Ambivalent": 0,
        "Read": 1,
    }
    expect(ui.page.locator(".map figcaption")).to_contain_text("with a band for each fate")
    assert ui.pixels(".map canvas", "read")[0] >= 20

    # A table of a million granules takes too long to write here, so the same reply is stretched to one.
    def stretch(route):
        answer = route.fetch().json()
        route.fulfill(json=answer | {"granules": [*answer["granules"], "d" * 980_000]})

    ui.page.route("**/api/query", stretch)
    ui.press("Run")
    assert fates(ui)["Disqualified"] == 999_999
    assert ui.page.locator(".map canvas").bounding_box()["height"] < 400
    assert ui.pixels(".map canvas", "read")[0] >= 20
