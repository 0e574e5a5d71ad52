"""ClickHouse's own engine (chDB) as a client, through its table function `remote`."""

import chdb
import pytest

COLUMNS = "ts DateTime64(3), service LowCardinality(String), took UInt32, labels Map(String, String)"
ROWS = "SELECT toDateTime64(number, 3), toString(number % 3), number, map('k', toString(number % 2)) FROM numbers(6)"


def clickhouse(sql):
    return chdb.query(sql, "TabSeparated").bytes().decode()


@pytest.fixture
def remote(server, table):
    server.post(f"CREATE TABLE {table} ({COLUMNS}) ENGINE = MergeTree ORDER BY ts")
    server.post(f"INSERT INTO {table} {ROWS}")
    return f"remote('127.0.0.1:{server.native}', default.{table})"


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("SELECT * FROM {} ORDER BY ts DESC LIMIT 1", "1970-01-01 00:00:05.000\t2\t5\t{'k':'1'}\n"),
        ("SELECT count() FROM {} WHERE took IN (1, 2) AND service LIKE '_'", "2\n"),
        ("SELECT service, sum(took) FROM {} WHERE labels['k'] = '1' GROUP BY 1 ORDER BY 1", "0\t3\n1\t1\n2\t5\n"),
        ("SELECT took + 1 AS next, toYear(ts), 'x' FROM {} ORDER BY took LIMIT 1 OFFSET 2", "3\t1970\tx\n"),
        ("SELECT took FROM {} WHERE ts > toDateTime64(5, 3) - INTERVAL 1 SECOND", "5\n"),
        ("SELECT max(took) FROM (SELECT * FROM {} WHERE took < (SELECT 4))", "3\n"),
    ],
)
def test_clickhouse_reads_a_table(remote, query, answer):
    assert clickhouse(query.format(remote)) == answer


def test_clickhouse_writes_a_table(server, table, remote):
    clickhouse(f"INSERT INTO FUNCTION {remote} {ROWS}")
    assert server.post(f"SELECT count(), sum(took) FROM {table}") == b"12\t30\n"


def test_one_shard_of_several_is_an_error(server, table, remote):
    address = f"127.0.0.1:{server.native}"
    with pytest.raises(RuntimeError, match="one shard of several"):
        clickhouse(f"SELECT sum(took) FROM remote('{address},{address}', default.{table})")
