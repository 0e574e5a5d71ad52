"""Rows that the stock questdb package sends over TCP, read back through the stock clickhouse-driver."""

from datetime import UTC, datetime

import pytest
from conftest import wait_until
from questdb import Sender, ServerTimestamp, TimestampMicros, TimestampNanos

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
NOON_NANOS = int(NOON.timestamp()) * 10**9


@pytest.fixture
def sender(server):
    with Sender.from_conf(f"tcp::addr=127.0.0.1:{server.line};") as sender:
        yield sender


@pytest.fixture
def reader(server):
    with server.client() as reader:
        yield reader


def flush_and_wait(sender, reader, table, rows):
    """The sender stays connected and asks for no acknowledgement, so its rows appear a moment later."""
    sender.flush()
    wait_until(lambda: (table,) in reader.execute("SHOW TABLES"))
    wait_until(lambda: reader.execute(f"SELECT count() FROM `{table}`") == [(rows,)])


def test_each_kind_of_value_makes_its_column(sender, reader, table):
    columns = {"message": "up", "status": -502, "load": 0.1, "ok": True, "seen": TimestampMicros.from_datetime(NOON)}
    sender.row(table, symbols={"service": "api"}, columns=columns, at=TimestampNanos(NOON_NANOS))
    flush_and_wait(sender, reader, table, 1)

    rows, types = reader.execute(f"SELECT * FROM {table}", with_column_types=True)
    assert rows == [(NOON, "api", "up", -502, 0.1, True, NOON)]
    assert types == [
        ("ts", "DateTime64(9, 'UTC')"),
        ("service", "LowCardinality(Nullable(String))"),
        ("message", "Nullable(String)"),
        ("status", "Nullable(Int64)"),
        ("load", "Nullable(Float64)"),
        ("ok", "Nullable(Bool)"),
        ("seen", "Nullable(DateTime64(9, 'UTC'))"),
    ]


def test_awkward_text_survives_the_senders_escaping(sender, reader):
    text = 'a b,c=d "quoted" back\\slash\nnew\rline 日本語\\'
    sender.row("my logs", symbols={"a tag": text}, columns={"k=v": text}, at=ServerTimestamp)
    flush_and_wait(sender, reader, "my logs", 1)
    assert reader.execute("SELECT `a tag`, `k=v` FROM `my logs`") == [(text, text)]


def test_a_search_finds_the_newest_matches(sender, reader, table):
    for n in range(5000):
        message = "connection refused" if n % 97 == 0 else f"served request {n}"
        sender.row(table, columns={"n": n, "message": message}, at=TimestampNanos(NOON_NANOS + n))
    flush_and_wait(sender, reader, table, 5000)

    newest = reader.execute(f"SELECT n FROM {table} WHERE hasToken(message, 'refused') ORDER BY ts DESC LIMIT 10")
    assert newest == [(n,) for n in reversed(range(0, 5000, 97))][:10]
