"""What the stock clickhouse-driver does around a query: inserts, parameters, settings, progress and errors."""

import itertools
from datetime import date, datetime
from uuid import UUID

import pytest
from clickhouse_driver.errors import ErrorCodes, ServerException
from conftest import ENDLESS, wait_until

SETTING = "SELECT value FROM system.settings WHERE name = 'use_skip_indexes'"


def create(client, table):
    client.execute(f"CREATE TABLE {table} (n UInt64, s String DEFAULT 'none') ENGINE = MergeTree ORDER BY n")


def test_the_server_describes_itself(client):
    assert client.execute("SELECT 1 AS n WHERE 0", with_column_types=True) == ([], [("n", "UInt8")])
    info = client.connection.server_info
    assert (info.version_tuple()[:2], info.used_revision, info.timezone) == ((25, 8), 54460, "UTC")


@pytest.mark.parametrize("revision", range(54412, 54461))
def test_every_revision(server, table, revision):
    trace = {"opentelemetry_traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}
    with server.client(client_revision=revision, compression=revision % 2 == 0, settings=trace) as client:
        create(client, table)
        client.execute(f"INSERT INTO {table} VALUES", [(1, "a"), (2, "b")])
        assert client.execute(f"SELECT s FROM {table} ORDER BY n DESC", settings={"max_threads": 1}) == [("b",), ("a",)]
        assert client.last_query.progress.rows == 2


def test_an_insert_of_several_blocks_or_none(client, table):
    create(client, table)
    rows = ((n,) for n in range(2500))
    assert client.execute(f"INSERT INTO {table} (n) VALUES", rows, settings={"insert_block_size": 1000}) == 2500
    assert client.last_query.progress.written_rows == 2500
    assert client.execute(f"INSERT INTO {table} VALUES", []) == 0
    client.execute(f"INSERT INTO {table} VALUES (0, 'inline')")
    assert client.execute(f"SELECT s, count(), sum(n) FROM {table} GROUP BY s ORDER BY s") == [
        ("inline", 1, 0),
        ("none", 2500, sum(range(2500))),
    ]


def test_an_abandoned_insert_stores_nothing(client, table):
    def rows():
        yield from ((n, "") for n in range(25))
        raise RuntimeError("the source failed")

    create(client, table)
    with pytest.raises(RuntimeError):
        client.execute(f"INSERT INTO {table} VALUES", rows(), settings={"insert_block_size": 10})
    assert client.execute(f"SELECT count() FROM {table}") == [(0,)]


@pytest.mark.parametrize("compression", [False, "lz4", "lz4hc", "zstd"])
def test_blocks_larger_than_a_frame(server, table, compression):
    rows = [(n, f"{n:07}" * 100) for n in range(4000)]
    with server.client(compression=compression) as client:
        create(client, table)
        client.execute(f"INSERT INTO {table} VALUES", rows)
        assert client.execute(f"SELECT * FROM {table} ORDER BY n") == rows


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("String", "it's \\ a\ttab\n'); DROP TABLE t; -- {x:UInt8} é"),
        ("String", ""),
        ("Int64", -5),
        ("Float64", 0.25),
        ("Date", date(2024, 2, 29)),
        ("DateTime", datetime(2024, 2, 29, 1, 2, 3)),
        ("UUID", UUID(int=7)),
        ("Array(String)", ["a'b", "c\\d\n"]),
        ("Array(UInt16)", [1, 500]),
    ],
)
def test_server_side_parameters(server, kind, value):
    with server.client(settings={"server_side_params": True}) as client:
        assert client.execute(f"SELECT {{value:{kind}}}", {"value": value}) == [(value,)]


def test_settings_last_for_a_query_or_a_connection(server, client):
    assert client.execute(SETTING, settings={"use_skip_indexes": False, "max_block_size": 100}) == [("0",)]
    assert client.execute(SETTING) == [("1",)]
    client.execute("SET use_skip_indexes = 0")
    assert client.execute(SETTING) == [("0",)]
    with server.client() as other:
        assert other.execute(SETTING) == [("1",)]
    assert client.execute("SELECT number FROM numbers(9)", settings={"limit": 2}) == [(0,), (1,)]


def test_a_query_is_in_the_log_under_its_id(client, table):
    client.execute("SELECT number FROM numbers(5)", query_id=table)
    assert (client.last_query.progress.rows, client.last_query.profile_info.rows) == (5, 5)
    assert client.execute(f"SELECT read_rows FROM system.query_log WHERE query_id = '{table}'") == [(5,)]


def test_progress_comes_before_any_row_and_cancel_ends_the_query(client):
    progress = client.execute_with_progress(ENDLESS)
    first, second = itertools.islice((rows for rows, _ in progress if rows), 2)
    assert first <= second
    assert client.cancel() == []
    socket = client.connection.socket
    assert client.execute("SELECT 1") == [(1,)]
    assert client.connection.socket is socket


def test_rows_stream_and_a_hang_up_stops_them(client, table):
    rows = client.execute_iter("SELECT number FROM numbers(1000000000000000)", query_id=table)
    assert list(itertools.islice(rows, 100_000)) == [(n,) for n in range(100_000)]
    client.disconnect()
    wait_until(lambda: client.execute(f"SELECT count() FROM system.processes WHERE query_id = '{table}'") == [(0,)])


@pytest.mark.parametrize(
    ("sql", "options", "code", "cause"),
    [
        ("SELECT * FROM missing", {}, ErrorCodes.UNKNOWN_TABLE, "missing"),
        ("INSERT INTO missing VALUES", {"params": [(1,)]}, ErrorCodes.UNKNOWN_TABLE, "missing"),
        ("SELECT (", {}, ErrorCodes.SYNTAX_ERROR, ""),
        ("SELECT {absent:UInt8}", {}, 456, "absent"),
        ("SELECT intDiv(1, 99999 - number) FROM numbers(100000)", {}, ErrorCodes.ILLEGAL_DIVISION, "zero"),
        (
            "SELECT 1",
            {"external_tables": [{"name": "e", "structure": [("n", "UInt8")], "data": [(1,)]}]},
            ErrorCodes.NOT_IMPLEMENTED,
            "External tables",
        ),
    ],
)
def test_errors_carry_their_code_and_cause(client, sql, options, code, cause):
    with pytest.raises(ServerException) as raised:
        client.execute(sql, **options)
    assert raised.value.code == code
    assert cause in raised.value.message


@pytest.mark.parametrize(
    ("options", "code"),
    [({"user": "root"}, 516), ({"password": "secret"}, 516), ({"database": "missing"}, ErrorCodes.UNKNOWN_DATABASE)],
)
def test_a_refused_connection_says_why(server, options, code):
    with server.client(**options) as client, pytest.raises(ServerException) as raised:
        client.execute("SELECT 1")
    assert raised.value.code == code
