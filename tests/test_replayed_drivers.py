"""The HTTP requests of drivers that the tests do not build: the Rust crate `clickhouse`, and clickhouse-go."""

import gzip

from test_compression import to_frame


def test_an_insert_as_the_rust_crate_sends_it(server, table):
    server.post(f"CREATE TABLE {table} (s LowCardinality(String), n UInt8 DEFAULT 3) ENGINE = MergeTree ORDER BY s")
    assert server.post(f"DESCRIBE TABLE {table}", describe_include_subcolumns=0).count(b"\n") == 2
    rows = to_frame(b"\x01\x01s\x16LowCardinality(String)\x02ab")
    server.post(f"INSERT INTO {table}(`s`) FORMAT RowBinaryWithNamesAndTypes", rows, decompress=1)
    assert server.post(f"SELECT * FROM {table}") == b"ab\t3\n"


def test_clickhouse_go_greets_inserts_and_queries_with_gzip(server, table):
    def query(sql):
        options = {"database": "default", "default_format": "Native", "client_protocol_version": 54460}
        reply = server.post(sql, None, {"Accept-Encoding": "gzip"}, enable_http_compression=1, **options)
        return gzip.decompress(reply).removeprefix(b"\x01\x00\x02\xff\xff\xff\xff\x00")

    hello = query("SELECT displayName(), version(), revision(), timezone()")
    assert b"\x06UInt32\x00" + (54460).to_bytes(4, "little") in hello
    assert hello.endswith(b"\x06String\x00\x03UTC")
    assert query("SELECT 1") == b"\x01\x01\x011\x05UInt8\x00\x01"

    server.post(f"CREATE TABLE {table} (n UInt8) ENGINE = MergeTree ORDER BY n")
    assert query(f"DESCRIBE TABLE {table}").startswith(b"\x07\x01")
    block, end = b"\x01\x01\x01n\x05UInt8\x07", b"\x00\x00"
    # An iterator is sent in chunks, as Go sends a pipe.
    server.post(f"INSERT INTO {table} FORMAT Native", iter([gzip.compress(block + end)]), {"Content-Encoding": "gzip"})
    assert query(f"SELECT n FROM {table}") == b"\x01\x01\x01n\x05UInt8\x00\x07"
