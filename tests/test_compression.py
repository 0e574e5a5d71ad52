"""Every compression of an HTTP request or reply, made and undone by other libraries than the server's."""

import gzip
import struct
import zlib

import lz4.block
import lz4.frame
import pyarrow as pa
import pytest
import zstd
from clickhouse_cityhash.cityhash import CityHash128
from conftest import Refusal

# Over a mebibyte, so that both the request and the reply stream.
ROWS = b"".join(b"%d\t%s\n" % (n, b"x" * 100) for n in range(12_000))


def to_frame(data):
    payload = lz4.block.compress(data, store_size=False)
    frame = struct.pack("<BII", 0x82, len(payload) + 9, len(data)) + payload
    return struct.pack("<QQ", *divmod(CityHash128(frame), 1 << 64)) + frame


def from_frames(data):
    if not data:
        return b""
    size, plain_size = struct.unpack_from("<II", data, 17)
    assert data[:16] == struct.pack("<QQ", *divmod(CityHash128(data[16 : 16 + size]), 1 << 64))
    return lz4.block.decompress(data[25 : 16 + size], plain_size) + from_frames(data[16 + size :])


def in_two_pieces(compress):
    return lambda data: compress(data[:9]) + compress(data[9:])


CODECS = {
    "gzip": (in_two_pieces(gzip.compress), gzip.decompress),
    "deflate": (zlib.compress, zlib.decompress),
    "zstd": (in_two_pieces(zstd.compress), lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read()),
    "lz4": (in_two_pieces(lz4.frame.compress), lz4.frame.decompress),
    "frames": (in_two_pieces(to_frame), from_frames),
}


@pytest.mark.parametrize("name", CODECS)
def test_rows_go_in_and_come_out_compressed(server, table, name):
    compress, decompress = CODECS[name]
    headers = {} if name == "frames" else {"Content-Encoding": name, "Accept-Encoding": name}
    flags = {"compress": 1, "decompress": 1} if name == "frames" else {"enable_http_compression": 1}
    server.post(f"CREATE TABLE {table} (n UInt32, s String) ENGINE = MergeTree ORDER BY n")
    insert = compress(f"INSERT INTO {table} FORMAT TSV\n".encode() + ROWS)

    with pytest.raises(Refusal, match=r"^400 "):
        server.post(insert[:-3], headers=headers, **flags)
    server.post(insert, headers=headers, **flags)
    for limit in [1, 12_000]:
        select = compress(f"SELECT * FROM {table} ORDER BY n LIMIT {limit}".encode())
        assert decompress(server.post(select, headers=headers, **flags)) == b"".join(ROWS.splitlines(True)[:limit])
