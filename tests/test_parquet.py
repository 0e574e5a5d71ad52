"""Parquet as its writers really lay it out."""

import datetime
import decimal
import io
import os
import random
import socket
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import Refusal, wait_until

COLUMNS = """n Int64, small Nullable(UInt8), real Float64, flag Bool, text Nullable(String), absent Nullable(String),
    fixed String, price String, at DateTime64(6, 'UTC'), day Date, words Array(String), grid Array(Array(Int32)),
    labels Map(String, String), pair Tuple(Int16, String)"""


def sample():
    rng = random.Random(1)

    def text():
        return rng.choice(["", "GET /api/", "GET /api/users/é"]) + "x" * rng.choice([0, 1, 40]) + str(rng.randrange(99))

    def column(make, kind=None):
        return pa.array([make() for _ in range(1500)], kind)

    def some(make):
        return [make() for _ in range(rng.randrange(4))]

    return pa.table(
        {
            "n": pa.array(range(1500)),
            "small": column(lambda: rng.choice([None, 0, 255]), pa.uint8()),
            "real": column(rng.random),
            "flag": column(lambda: rng.random() < 0.5),
            "text": column(lambda: rng.choice([None, text(), text()])),
            "absent": column(lambda: None, pa.string()),
            "fixed": column(lambda: b"ab%d" % rng.randrange(10), pa.binary(3)),
            "price": column(lambda: decimal.Decimal(rng.randrange(9999)) / 100, pa.decimal128(20, 2)),
            "at": column(lambda: rng.randrange(2 * 10**15), pa.timestamp("us", "UTC")),
            "day": column(lambda: rng.randrange(30_000), pa.date32()),
            "words": column(lambda: some(text), pa.large_list(pa.large_string())),
            "grid": column(lambda: some(lambda: some(lambda: rng.randrange(9))), pa.list_(pa.list_(pa.int32()))),
            "labels": column(lambda: some(lambda: (text(), text())), pa.map_(pa.string(), pa.string())),
            "pair": column(lambda: {"a": -1, "b": text()}, pa.struct([("a", pa.int16()), ("b", pa.string())])),
            "unknown": column(text),
        }
    )


def parquet(rows, **options):
    pq.write_table(rows, file := io.BytesIO(), **options)
    return file.getvalue()


def encoded_as(encoding, *more):
    paths = ["text", "absent", "words.list.element", "labels.key_value.value", *more]
    return {"use_dictionary": False, "column_encoding": dict.fromkeys(paths, encoding) | {"n": "DELTA_BINARY_PACKED"}}


LAYOUTS = {name: {"compression": name} for name in ("none", "snappy", "gzip", "lz4", "zstd")} | {
    "plain": {"use_dictionary": False},
    "shared prefixes": encoded_as("DELTA_BYTE_ARRAY", "fixed"),
    "delta lengths": encoded_as("DELTA_LENGTH_BYTE_ARRAY"),
    "small pages": {"data_page_size": 64, "write_batch_size": 7, "dictionary_pagesize_limit": 256},
    "small groups": {"row_group_size": 400, "write_page_index": True, "write_page_checksum": True},
    "as Spark does": {"store_schema": False, "use_deprecated_int96_timestamps": True},
}


@pytest.fixture(scope="module")
def expected(server):
    """The same rows by way of ArrowStream, which shares none of Parquet's decoding."""
    rows = sample()
    with pa.ipc.new_stream(stream := io.BytesIO(), rows.schema) as writer:
        writer.write_table(rows)
    server.post(f"CREATE TABLE expected ({COLUMNS}) ORDER BY n")
    server.post("INSERT INTO expected FORMAT ArrowStream", stream.getvalue())
    lines = server.post("SELECT * FROM expected ORDER BY n").splitlines()
    assert len(lines) == len(rows)
    return lines


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_rows(server, table, expected, layout, version):
    server.post(f"CREATE TABLE {table} ({COLUMNS}) ORDER BY n")
    server.post(f"INSERT INTO {table} FORMAT Parquet", parquet(sample(), data_page_version=version, **LAYOUTS[layout]))
    assert server.post(f"SELECT * FROM {table} ORDER BY n").splitlines() == expected


def test_arrows_own_types_are_kept(server, table):
    server.post(f"CREATE TABLE {table} (day Date, tag String, pair Array(Int8), broken String) ORDER BY ()")
    rows = {
        "day": pa.array([23 * 3600], pa.timestamp("s", "UTC")).cast(pa.timestamp("ms", "Asia/Tokyo")),
        "tag": pa.array(["api"]).dictionary_encode(),
        "pair": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
        "broken": pa.array([b"a\xff"]).view(pa.string()),
    }
    server.post(f"INSERT INTO {table} FORMAT Parquet", parquet(pa.table(rows)))
    assert server.post(f"SELECT * FROM {table}") == b"1970-01-02\tapi\t[1,2]\ta\xff\n"


def test_a_file_with_no_rows_stores_none(server, table):
    server.post(f"CREATE TABLE {table} ({COLUMNS}) ORDER BY n")
    server.post(f"INSERT INTO {table} FORMAT Parquet", parquet(sample().slice(0, 0)))
    assert server.post(f"SELECT count() FROM {table}") == b"0\n"


def test_what_would_be_read_wrongly_is_refused(server, table):
    server.post(f"CREATE TABLE {table} (at DateTime64(3), text String) ORDER BY ()")
    far = parquet(pa.table({"at": [datetime.datetime(9999, 12, 31)]}), use_deprecated_int96_timestamps=True)
    checked = parquet(pa.table({"text": ["granted"]}), compression="none", write_page_checksum=True)
    for data, cause in [(far, "`at`: an INT96 time"), (checked.replace(b"granted", b"refused", 1), "checksum")]:
        with pytest.raises(Refusal, match=f"^400 .*{cause}"):
            server.post(f"INSERT INTO {table} FORMAT Parquet", data)


def test_other_accounts_cannot_read_the_temporary_file(server, table):
    def copies():
        for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
            with suppress(OSError):
                if descriptor.is_file() and os.readlink(descriptor).endswith("(deleted)"):
                    yield from [descriptor.stat()] * descriptor.read_bytes().startswith(b"PAR1")

    server.post(f"CREATE TABLE {table} (n UInt8) ORDER BY n")
    with socket.create_connection(("127.0.0.1", server.http)) as connection:
        head = f"POST /?query=INSERT+INTO+{table}+FORMAT+Parquet HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999"
        connection.sendall(f"{head}\r\n\r\nPAR1".encode() + bytes(4 << 20))
        wait_until(lambda: any(copies()))
        assert [(copy.st_mode & 0o777, copy.st_nlink) for copy in copies()] == [(0o600, 0)]
