"""The stock clickhouse-connect, over HTTP."""

from datetime import UTC, date, datetime
from ipaddress import ip_address
from uuid import UUID

import clickhouse_connect
import pandas as pd
import pyarrow as pa
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

NOON = datetime(2024, 5, 1, 12, 0, 0, 500_000, tzinfo=UTC)


def connect(server, **options):
    return clickhouse_connect.get_client(host="127.0.0.1", port=server.http, **options)


@pytest.fixture
def client(server):
    with connect(server) as client:
        yield client


@pytest.fixture
def logs(client, table):
    columns = "id UInt32, ts DateTime64(3, 'UTC'), level LowCardinality(String), took Nullable(Float64)"
    client.command(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY id")
    return table


@pytest.mark.parametrize("compress", [False, "lz4", "zstd", "gzip"])
def test_values_come_back_as_they_went_in(server, table, compress):
    values = {
        "Int64": -(2**63),
        "Bool": True,
        "Date": date(2024, 2, 29),
        "DateTime64(3, 'Asia/Tokyo')": NOON,
        "UUID": UUID(int=2**100 + 7),
        "LowCardinality(Nullable(String))": "é\n",
        "Array(Nullable(Float32))": [0.5, None],
        "Map(LowCardinality(String), String)": {"k": "v"},
        "FixedString(2)": b"ab",
        "Enum8('a' = 1, 'b' = 2)": "b",
        "JSON(n UInt8)": {"n": 1, "a": {"b": "x"}, "f": 0.5, "l": [1, "a"], "o": [{"k": True}]},
        "IPv4": ip_address("10.0.0.1"),
        "IPv6": ip_address("2001:db8::1"),
        "Tuple(code UInt16, text String)": {"code": 404, "text": "gone"},
    }
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(values))
    rows = [tuple(values.values())] * 3
    with connect(server, compress=compress) as client:
        client.command(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY c0")
        assert client.insert(table, rows).written_rows == 3
        assert client.query(f"SELECT * FROM {table}").result_rows == rows
        assert client.query(f"SELECT * FROM {table} LIMIT 0").column_names == tuple(f"c{n}" for n in range(len(values)))


def test_pandas(client, logs):
    frame = pd.DataFrame({"id": [1, 2], "ts": [NOON, NOON], "level": ["info", "error"], "took": [1.5, None]})
    client.insert_df(logs, frame)
    read = client.query_df(f"SELECT * FROM {logs} ORDER BY id")
    read["ts"] = pd.to_datetime(read["ts"], utc=True)
    pd.testing.assert_frame_equal(read, frame, check_dtype=False)


def test_arrow(client, logs):
    rows = [{"id": n, "ts": NOON, "level": f"l{n % 3}", "took": n or None} for n in range(5)]
    client.insert_arrow(logs, pa.Table.from_pylist(rows))
    select = f"SELECT * FROM {logs} ORDER BY id"
    assert client.query_arrow(select).to_pylist() == rows
    with client.query_arrow_stream(select) as batches:
        assert [row for batch in batches for row in batch.to_pylist()] == rows


def test_raw_formats(client, logs):
    client.raw_insert(logs, ["id", "level"], b'1,"a,b"\n', fmt="CSV")
    assert client.raw_query(f"SELECT id, level FROM {logs}", fmt="JSONEachRow") == b'{"id":1,"level":"a,b"}\n'


def test_a_large_result_streams(client):
    with client.query_column_block_stream("SELECT number FROM numbers(300000)") as blocks:
        assert sum(sum(numbers) for (numbers,) in blocks) == sum(range(300_000))


@pytest.mark.parametrize("count", [2, 5000], ids=["in the URL", "in a form"])
def test_parameters(client, count):
    parameters = {"s": "it's\t\\", "ids": list(range(count))}
    assert client.query("SELECT {s:String}, {ids:Array(UInt32)}", parameters).result_rows == [(*parameters.values(),)]


def test_its_session_keeps_settings_and_outlives_an_error(client):
    client.command("SET limit = 1")
    with pytest.raises(DatabaseError, match="UNKNOWN_TABLE"):
        client.query("SELECT * FROM missing")
    assert client.query("SELECT number FROM numbers(3)").result_rows == [(0,)]


def test_a_path_of_json_has_the_type_of_each_value(client, table):
    client.command(f"CREATE TABLE {table} (id UInt8, doc JSON) ENGINE = MergeTree ORDER BY id")
    values = [1, "x", -0.5, True, None, 2**64 - 1, [1, 2]]
    client.insert(table, [(n, {"v": value}) for n, value in enumerate(values)])
    assert client.query(f"SELECT doc.v FROM {table} ORDER BY id").result_columns == [values]
