"""Stock clients that are not Python: @clickhouse/client from npm, and Debian's clickhouse-client."""

import subprocess

import pytest
from conftest import PATIENCE, program, run_node_project


def test_the_node_client(server, tmp_path):
    run_node_project("node", "client.test.js", server, tmp_path)
    assert server.post("SELECT count() FROM streamed") == b"30000\n"


@pytest.fixture
def clickhouse_client(server, tmp_path):
    """Version 18.16 speaks revision 54412, and so the older encodings. It knows neither DateTime64 nor Map."""
    command = [program("clickhouse-client"), "--host", "127.0.0.1", "--port", str(server.native)]

    def run(sql, *flags, rows=b""):
        arguments = [*command, *flags, "--query", sql]
        return subprocess.run(arguments, input=rows, capture_output=True, cwd=tmp_path, timeout=PATIENCE)

    return run


@pytest.mark.parametrize("compression", ["0", "1"])
def test_clickhouse_client_inserts_and_selects(clickhouse_client, table, compression):
    def run(sql, **options):
        done = clickhouse_client(sql, "--compression", compression, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    columns = "n UInt8, at DateTime, tag LowCardinality(String), note Nullable(String), codes Array(Int16)"
    run(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY n")
    rows = b"1\t2024-05-01 12:00:00\tapi\ta\\tb\t[1,-2]\n2\t1999-12-31 23:59:59\t\t\\N\t[]\n"
    run(f"INSERT INTO {table} FORMAT TabSeparated", rows=rows)
    run(f"INSERT INTO {table} (n, tag) VALUES (3, 'api')")
    assert run(f"SELECT * FROM {table} WHERE n < 3 ORDER BY n") == rows
    assert run(f"SELECT tag, count() FROM {table} GROUP BY tag ORDER BY tag FORMAT CSV") == b'"",1\n"api",2\n'


def test_clickhouse_client_gives_omitted_fields_their_defaults(server, clickhouse_client, table):
    columns = r"""n UInt8, `a\\b \`c` String DEFAULT 'it\'s\t\\', twice UInt16 DEFAULT n * 2 + 1,
        stamp DateTime64(3) DEFAULT now64(3), labels Map(String, String),
        pod String MATERIALIZED labels['pod']"""
    server.post(f"CREATE TABLE {table} ({columns}) ORDER BY n")
    names = r"n, `a\\b \`c`, twice"
    rows = b'{"n": 3}\n{"n": 4, "twice": 0}\n'
    done = clickhouse_client(f"INSERT INTO {table} ({names}) FORMAT JSONEachRow", rows=rows)
    assert done.returncode == 0, done.stderr
    assert server.post(f"SELECT {names} FROM {table} ORDER BY n FORMAT CSV") == b"""3,"it's\t\\",7\n4,"it's\t\\",0\n"""


def test_clickhouse_client_needs_no_default_that_its_rows_do_not(server, clickhouse_client, table):
    """It knows neither the function nor, as the INSERT does not list it, a value of `other`."""
    server.post(f"CREATE TABLE {table} (other String, s String DEFAULT logTemplate(other)) ORDER BY ()")
    assert clickhouse_client(f"INSERT INTO {table} (s) FORMAT TSV", rows=b"a\n").returncode == 0
    assert clickhouse_client(f"INSERT INTO {table} (s) FORMAT JSONEachRow", rows=b'{"s": "b"}').returncode == 0
    assert server.post(f"SELECT s FROM {table} ORDER BY s") == b"a\nb\n"


def test_clickhouse_client_may_use_formats_that_only_it_knows(server, clickhouse_client, table):
    server.post(f"CREATE TABLE {table} (n UInt8) ENGINE = MergeTree ORDER BY n")
    assert clickhouse_client(f"INSERT INTO {table} FORMAT TSKV", rows=b"n=7\n").returncode == 0
    assert clickhouse_client(f"SELECT n FROM {table} FORMAT TSKV").stdout == b"n=7\n"


def test_clickhouse_client_sends_settings_and_shows_errors(clickhouse_client):
    threads = "SELECT value FROM system.settings WHERE name = 'max_threads'"
    assert clickhouse_client(threads, "--max_threads", "3").stdout == b"3\n"
    failed = clickhouse_client("SELECT * FROM missing")
    assert (failed.returncode, b"missing" in failed.stderr) == (60, True)
