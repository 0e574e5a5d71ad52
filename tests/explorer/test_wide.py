"""A table with tens of thousands of keys, of which each row has a few."""

import json
import subprocess

import pytest
from conftest import BINARY
from playwright.sync_api import expect

from .logs import SECOND, START, send

KEYS = 30_000
PER_ROW = 20
ROWS = KEYS // PER_ROW


def keys_of(number):
    return {f"key{number * PER_ROW + at}": f"value{number}" for at in range(PER_ROW)}


@pytest.fixture(scope="module")
def wide(server):
    send(server, "wide", [{"ts": START + number * SECOND} | keys_of(number) for number in range(ROWS)])
    last = {"ts": START + ROWS * SECOND, "level": "error", "message": "late words", "big": 2**63 - 1}
    send(server, "wide", [last])


def test_a_row_shows_only_its_own_keys(ui, wide):
    ui.open(table="wide")
    expect(ui.messages.first).to_have_text("late words")
    assert ui.page.locator("#facets .facet").count() < 300
    ui.rows.first.click()
    assert [cells[1:] for cells in ui.cells("#view .details tr")][1:] == [
        ["level", "error"],
        ["message", "late words"],
        ["big", str(2**63 - 1)],
    ]

    ui.search("key25000:value1250")
    expect(ui.page.locator("#total")).to_have_text("1 row")
    ui.rows.first.click()
    assert {name: value for _, name, value in ui.cells("#view .details tr")[1:]} == keys_of(1250)
    ui.press("Show key25019 as a column")
    expect(ui.page.locator("#view .head")).to_contain_text("key25019")
    assert "value1250" in ui.cells("#view .row .line")[0]

    ui.search("*:value1499")
    expect(ui.page.locator("#total")).to_have_text("1 row")
    ui.rows.first.click()
    expect(ui.page.locator("#view .details mark")).to_have_count(PER_ROW)


def test_any_key_is_found_by_typing_its_name(ui, wide):
    ui.open(table="wide")
    ui.page.locator("#field-filter").fill("KEY29999")
    ui.button("key29999").click()
    expect(ui.page.get_by_role("region", name="key29999")).to_contain_text("value1499")

    ui.box.press_sequentially("key2888")
    ui.page.get_by_role("option", name="key28883:").click()
    expect(ui.page.get_by_role("option", name="value1444")).to_be_visible()


def test_the_terminal_prints_only_a_rows_own_keys(server, wide):
    def search(*arguments):
        command = [BINARY, "search", "--port", str(server.native), "--table", "wide", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert json.loads(search("--json", "key25000:*")) == {"ts": "2024-03-01T10:20:50.000000000Z"} | keys_of(1250)
    assert search("late") == f"2024-03-01T10:25:00.000000000Z error late words big={2**63 - 1}\n"


def test_an_insert_by_name_reaches_every_key(server, wide):
    row = {"ts": "2024-02-01 00:00:00", "key1": "a", "key29000": "inserted"}
    server.post("INSERT INTO wide FORMAT JSONEachRow", json.dumps(row))
    server.post("INSERT INTO wide FORMAT CSVWithNames", "ts,key29000,key1\n2024-02-01 00:00:01,inserted,b\n")
    assert server.post("SELECT key1 FROM wide WHERE key29000 = 'inserted' ORDER BY ts") == b"a\nb\n"
