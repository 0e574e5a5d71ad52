"""Small inputs in the binary formats that claim, or expand to, far more. None may cost the server much memory."""

import io
import re
import struct
import subprocess
from pathlib import Path

import lz4.frame
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clickhouse_driver import Client
from clickhouse_driver.errors import ServerException
from conftest import BINARY, PATIENCE, Refusal, Server

LARGE = "x" * 500_000
HUGE = 2**31 - 1


def peak_mib(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) >> 10


@pytest.fixture
def server(tmp_path):
    """Its memory for queries is small, so that what it holds of valid rows hides nothing."""
    server = Server(tmp_path, "--query-memory", "64MiB")
    server.post("CREATE TABLE t (m String, l Array(String)) ORDER BY ()")
    yield server
    server.stop()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def string(text):
    return varint(len(text)) + text


def thrift(value):
    """The kind and the bytes of a value in Thrift's compact protocol. A tuple is those already, and a dict a struct."""
    match value:
        case tuple():
            return value
        case int():
            return 6, varint(value << 1 ^ value >> 63)
        case bytes():
            return 8, string(value)
        case list():
            return 9, b"\xfc" + varint(len(value)) + b"".join(thrift(item)[1] for item in value)
    fields = ((number, *thrift(field)) for number, field in value.items())
    return 12, b"".join(bytes([kind]) + varint(number << 1) + data for number, kind, data in fields) + b"\0"


# Numbers from parquet.thrift.
BYTE_ARRAY, FIXED = 6, 7
REQUIRED, OPTIONAL, REPEATED = 0, 1, 2
PLAIN, RLE, DELTA_LENGTH, DELTA, DICTIONARY = 0, 3, 6, 7, 8
NONE, SNAPPY, LZ4 = 0, 1, 5
TEXT = {1: BYTE_ARRAY, 3: REQUIRED, 4: b"m"}


def page(body, values=1, encoding=PLAIN, size=None):
    return thrift({1: 0, 2: size or len(body), 3: len(body), 5: {1: values, 2: encoding, 3: RLE, 4: RLE}})[1] + body


def dictionary_page(body, values=1):
    return thrift({1: 2, 2: len(body), 3: len(body), 7: {1: values, 2: PLAIN}})[1] + body


def levels(*runs):
    data = b"".join(varint(count << 1) + bytes([level]) for count, level in runs)
    return struct.pack("<I", len(data)) + data


ONE_VALUE = page(b"\2\0\0\0ok")


def by_hand(pages=ONE_VALUE, schema=(TEXT,), rows=1, values=1, codec=NONE, footer=None, chunk=None):
    """A Parquet file with one row group and one leaf."""
    details = {1: BYTE_ARRAY, 4: codec, 5: values, 6: len(pages), 7: len(pages), 9: 4} | (chunk or {})
    group = {1: [{2: 0, 3: details}], 2: len(pages), 3: rows}
    _, tail = thrift({1: 1, 2: [{4: b"root", 5: 1}, *schema], 3: rows, 4: [group]} | (footer or {}))
    return b"PAR1" + pages + tail + struct.pack("<I", len(tail)) + b"PAR1"


def parquet(column, **options):
    pq.write_table(pa.table({"m": column}), file := io.BytesIO(), compression="zstd", **options)
    return file.getvalue()


def arrow(*columns, name="m", new=pa.ipc.new_stream, **options):
    """A batch for each column."""
    with new(
        file := io.BytesIO(), pa.schema({name: columns[0].type}), options=pa.ipc.IpcWriteOptions(**options)
    ) as out:
        for column in columns:
            out.write_batch(pa.record_batch({name: column}))
    return file.getvalue()


def repeated(count, value=LARGE):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count, pa.int8()), [value])


def views(count):
    view = struct.pack("<i4sii", len(LARGE), b"xxxx", 0, 0)
    return pa.Array.from_buffers(pa.binary_view(), count, [None, *map(pa.py_buffer, (view * count, LARGE.encode()))])


def one_list(items):
    return pa.ListArray.from_arrays([0, len(items)], items)


def nested(depth):
    return pa.array([1]) if depth == 0 else pa.StructArray.from_arrays([nested(depth - 1)], ["a"])


def constant_lengths(count, first):
    """DELTA_BINARY_PACKED, for one block in which no number differs from the last."""
    return varint(2**40) + varint(1) + varint(count) + varint(first << 1) + b"\0\0"


def growing_prefixes(count, step):
    prefixes = varint(2**20) + varint(1) + varint(count) + b"\0" + varint(step << 1) + b"\0"
    return prefixes + constant_lengths(count, step) + b"x" * (count * step)


def whole_prefixes(count):
    """DELTA_BYTE_ARRAY in which each value is all of the one before."""

    def lengths(first, rest):
        differences = struct.pack("<i", rest - first).ljust(4 * count, b"\0")
        return varint(count) + varint(1) + varint(count) + varint(first << 1) + b"\0\x20" + differences

    return lengths(0, len(LARGE)) + lengths(len(LARGE), 0) + LARGE.encode()


def claimed_size(data, real, claimed):
    """Of a compressed buffer in Arrow, which is the last place where the number appears."""
    return struct.pack("<q", claimed).join(data.rsplit(struct.pack("<q", real), 1))


def native_dictionary(rows):
    keys = struct.pack("<QQQ", 1, 0x600, 1) + string(LARGE.encode()) + struct.pack("<Q", rows) + bytes(rows)
    return b"\1" + varint(rows) + string(b"m") + string(b"LowCardinality(String)") + keys


def row_binary(type_name, rows=b""):
    return b"\1" + string(b"m") + string(type_name) + rows


def zeros(size):
    return pa.array([bytes(size)])


GROUP = {3: REQUIRED, 4: b"m", 5: 1}
LIST = [{1: BYTE_ARRAY, 3: REPEATED, 4: b"l"}]
PAGES, ROW, DEPTH = "413 .*pages .* 512 MiB", "413 .*A row .* 64 MiB", "400 .*at most 32 deep"
SCHEMA = "413 .*A schema .* 64 MiB"
REFUSED = {
    "Parquet": {
        "deep schema": (lambda: by_hand(schema=[GROUP] * 100_000 + [TEXT]), DEPTH),
        "deep Arrow schema": (lambda: parquet(nested(40)), DEPTH),
        "deep Thrift": (lambda: by_hand(footer={99: (12, b"\x1c" * 10**6)}), "400 .*nests too deep"),
        "many children": (lambda: by_hand(schema=[GROUP | {5: HUGE}, TEXT]), "400 .*fewer columns"),
        "long paths": (lambda: by_hand(schema=[GROUP | {4: LARGE.encode(), 5: 9000}] + [TEXT] * 9000), SCHEMA),
        "many row groups": (lambda: by_hand(footer={4: (9, b"\xfc" + varint(HUGE))}), "400 .*past the end"),
        "a list as bytes": (lambda: by_hand(footer={4: (8, b"\xfc\1" + bytes(252))}), "400 .*no list of row groups"),
        "large footer": (lambda: by_hand()[:-8] + b"\xff\xff\xff\x7fPAR1", "400 .*larger than the file"),
        "large column": (lambda: by_hand(chunk={7: 2**60}), "400 .*outside the file"),
        "large page": (lambda: by_hand(page(b"\0", size=HUGE), codec=SNAPPY), PAGES),
        "page past its size": (
            lambda: by_hand(page(lz4.frame.compress(bytes(400 << 20)), size=6), codec=LZ4),
            "400 .*stated size",
        ),
        "large dictionary": (lambda: by_hand(dictionary_page(b"\0\0\0\0", HUGE) + ONE_VALUE), PAGES),
        "many lengths": (lambda: by_hand(page(constant_lengths(2**40, 0), 1, DELTA_LENGTH)), "400 .*lengths"),
        "wide NULLs": (lambda: by_hand(page(levels((1, 0))), [{1: FIXED, 2: HUGE, 3: OPTIONAL, 4: b"m"}]), ROW),
        "endless list": (
            lambda: by_hand(
                dictionary_page(b"\0\0\0\0")
                + page(levels((1, 0), (HUGE - 1, 1)) + levels((HUGE, 1)) + b"\0" + varint(HUGE << 1), HUGE, DICTIONARY),
                LIST,
                values=HUGE,
            ),
            ROW,
        ),
        "list of a large value": (lambda: parquet(one_list(repeated(8000)), store_schema=False), ROW),
        "missing rows": (lambda: by_hand(rows=2**60), "400 .*as many rows"),
        "missing pages": (lambda: by_hand(rows=2, values=2), "400 .*page is missing"),
    },
    "ArrowStream": {
        "deep schema": (lambda: arrow(nested(40)), DEPTH),
        "large metadata": (lambda: b"\xff\xff\xff\xff" + struct.pack("<I", 2**29), SCHEMA),
        "many NULLs": (lambda: arrow(pa.Array.from_buffers(pa.null(), 2**30, [None])), "413 .*1024 MiB"),
        "large buffer": (lambda: claimed_size(arrow(zeros(99), compression="zstd"), 99, 2**50), "413 .*1024 MiB"),
        "buffer past its size": (
            lambda: claimed_size(arrow(zeros(400 << 20), compression="lz4"), 400 << 20, 1),
            "400 .*stated size",
        ),
        "list of a large value": (lambda: arrow(one_list(repeated(8000))), ROW),
        "list of large views": (lambda: arrow(one_list(views(8000))), ROW),
    },
    "Native": {
        "deep type": (lambda: b"\1\1" + string(b"m") + string(b"Array(" * 9999 + b"Int8" + b")" * 9999), "400 .*32"),
        "many rows": (lambda: b"\1" + varint(2**50) + string(b"m") + string(b"String"), "413 .*1024 MiB"),
    },
    "RowBinaryWithNamesAndTypes": {
        "deep type": (lambda: row_binary(b"Array(" * 9999 + b"Int8" + b")" * 9999), "400 .*32"),
        "wide type": (lambda: row_binary(b"Tuple(" + b"Int8," * 10**5 + b"Int8)"), SCHEMA),
        "long list": (lambda: row_binary(b"Array(String)", varint(2**50)), ROW),
        "list of NULLs": (
            lambda: row_binary(
                b"Array(Tuple(%s))" % b",".join([b"Nullable(UUID)"] * 99), varint(10**5) + b"\1" * 10**7
            ),
            ROW,
        ),
    },
}


def test_the_files_built_here_are_valid_until_they_are_changed(server):
    server.post("INSERT INTO t FORMAT Parquet", by_hand())
    server.post("INSERT INTO t FORMAT Parquet", by_hand(page(b"", 0) + ONE_VALUE))
    server.post("INSERT INTO t FORMAT Parquet", by_hand(page(growing_prefixes(3, 2), 3, DELTA), rows=3, values=3))
    server.post("INSERT INTO t FORMAT Native", native_dictionary(1))
    assert server.post("SELECT length(m) FROM t ORDER BY _seq").split() == b"2 2 2 4 6 500000".split()


@pytest.mark.parametrize(("name", "case"), [(name, case) for name, cases in REFUSED.items() for case in cases])
def test_a_claim_past_a_limit_is_refused_at_no_cost(server, name, case):
    make, refusal = REFUSED[name][case]
    before = peak_mib(server)
    with pytest.raises(Refusal, match=f"^{refusal}"):
        server.post(f"INSERT INTO t FORMAT {name}", make())
    assert peak_mib(server) - before < 256
    assert server.post("SELECT count() FROM t") == b"0\n"


EXPANDING = {
    "Parquet": ("Parquet", lambda count: parquet(repeated(count), store_schema=False)),
    "Parquet from Arrow": ("Parquet", lambda count: parquet(repeated(count))),
    "dictionary": ("ArrowStream", lambda count: arrow(repeated(count))),
    "views": ("ArrowStream", lambda count: arrow(views(count))),
    "runs": ("ArrowStream", lambda count: arrow(pa.RunEndEncodedArray.from_arrays([count], [LARGE]))),
    "shared prefixes": (
        "Parquet",
        lambda count: by_hand(page(whole_prefixes(count), count, DELTA), rows=count, values=count),
    ),
    "LowCardinality": ("Native", native_dictionary),
}


@pytest.mark.parametrize("case", EXPANDING)
def test_a_large_value_is_repeated_a_block_at_a_time(server, case):
    name, make = EXPANDING[case]
    before = peak_mib(server)
    with pytest.raises(Refusal, match="MEMORY_LIMIT_EXCEEDED"):
        server.post(f"INSERT INTO t FORMAT {name}", make(8000))
    assert peak_mib(server) - before < 256
    server.post(f"INSERT INTO t FORMAT {name}", make(50))
    assert server.post("SELECT count(), sum(length(m)) FROM t") == b"50\t25000000\n"


def test_a_native_connection_unpacks_a_dictionary_a_block_at_a_time(server):
    before = peak_mib(server)
    driver = Client("127.0.0.1", server.native)
    server.post("CREATE TABLE repeats (m LowCardinality(String)) ORDER BY ()")
    with pytest.raises(ServerException, match="Code: 241"):
        driver.execute("INSERT INTO repeats VALUES", [[LARGE] * 8000], columnar=True)
    assert peak_mib(server) - before < 256
    assert driver.execute("SELECT count() FROM repeats") == [(0,)]


def test_a_batch_that_is_cut_into_blocks_keeps_its_rows(server):
    texts = [f"{n} {'.' * 3000}" for n in range(7000)]
    for kind in (pa.string(), pa.large_string(), pa.large_binary()):
        server.post("TRUNCATE TABLE t")
        server.post("INSERT INTO t FORMAT ArrowStream", arrow(pa.array(texts, kind)))
        assert server.post("SELECT m FROM t ORDER BY _seq").decode().splitlines() == texts
    for kind in (pa.list_(pa.string()), pa.large_list(pa.string()), pa.list_(pa.string(), 1)):
        server.post("TRUNCATE TABLE t")
        server.post("INSERT INTO t FORMAT ArrowStream", arrow(pa.array([[text] for text in texts], kind), name="l"))
        assert server.post("SELECT l[1] FROM t ORDER BY _seq").decode().splitlines() == texts


def test_no_arrow_rows_are_passed_over(server):
    rows = pa.array(["a", "b"])
    server.post("INSERT INTO t FORMAT ArrowStream", arrow(rows) + arrow(rows.dictionary_encode()))
    file = arrow(rows, rows, new=pa.ipc.new_file)
    second_batch = file.rindex(b"\xff" * 4, 0, file.rindex(b"ab"))
    for data in (file + file, file[:second_batch]):
        with pytest.raises(Refusal, match=r"^400 .*cut short, or other data follows"):
            server.post("INSERT INTO t FORMAT Arrow", data)
    assert server.post("SELECT count() FROM t") == b"4\n"


def test_the_client_refuses_the_same(server):
    command = [BINARY, "client", "--port", str(server.native), "--query", "INSERT INTO t FORMAT Parquet"]
    done = subprocess.run(command, input=REFUSED["Parquet"]["deep schema"][0](), capture_output=True, timeout=PATIENCE)
    assert (done.returncode, b"at most 32 deep" in done.stderr) == (1, True)
