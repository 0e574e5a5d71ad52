"""Every format, out and in, beside ClickHouse's own engine (chDB)."""

import io
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chdb import session
from conftest import BINARY, PATIENCE, Refusal

AWKWARD_TEXT = r"""'it\'s "q",\t\\ / \\N\n\r\0\b\f\x01\x7f é語😀 """ + "\u2028\u2029\u2030'"
UUID = "'00112233-4455-6677-8899-aabbccddeeff'"
NIL = "'00000000-0000-0000-0000-000000000000'"
# Each type with three values.
VALUES = {
    "Int8": "-128|127|0",
    "Int16": "-32768|32767|0",
    "Int32": "-2147483648|2147483647|0",
    "Int64": "-9223372036854775808|9223372036854775807|0",
    "UInt8": "255|10|0",
    "UInt16": "65535|13|0",
    "UInt32": "4294967295|34|0",
    "UInt64": "18446744073709551615|9007199254740993|0",
    "Float32": "0.1|3.4028235e38|-1e-7",
    "Float64": "-0.|1e21|0.30000000000000004",
    "Decimal(9, 2)": "-9999999.99|0.05|0",
    "Decimal(18, 18)": "'0.000000000000000001'|-0.5|0",
    "Decimal(38, 10)": "'-9999999999999999999999999999.9999999999'|1.5|0",
    "Nullable(Decimal(20, 0))": "NULL|'99999999999999999999'|-1",
    "Array(Decimal(12, 1))": "[1.5, -2]|[]|[0]",
    "Bool": "true|false|true",
    "String": f"{AWKWARD_TEXT}|''|' NULL '",
    "Date": "'1970-01-01'|'2149-06-06'|'2024-02-29'",
    "Date32": "'1900-01-01'|'2299-12-31'|'1969-12-31'",
    "DateTime": "'1970-01-01 00:00:00'|'2106-02-07 06:28:15'|'2024-02-29 01:02:03'",
    "DateTime('Asia/Tokyo')": "'1970-01-01 09:00:00'|'2024-01-01 00:00:00'|'2024-02-29 01:02:03'",
    "DateTime64(0, 'UTC')": "'1900-01-01 00:00:00'|'2299-12-31 23:59:59'|'1970-01-01 00:00:00'",
    "DateTime64(2, 'Europe/Berlin')": "'2024-07-01 00:00:00.01'|'2024-01-01 00:00:00.99'|'2024-02-29 01:02:03'",
    "DateTime64(9, 'UTC')": "'1969-12-31 23:59:58.000000001'|'2262-01-01 00:00:00.999999999'|'2024-02-29 01:02:03'",
    "UUID": f"{UUID}|{NIL}|{UUID}",
    "Nullable(String)": r"NULL|''|'\\N'",
    "Nullable(Int64)": "NULL|-1|0",
    "Nullable(UUID)": f"{UUID}|NULL|{NIL}",
    "Nullable(DateTime64(3, 'UTC'))": "NULL|'2024-02-29 01:02:03.004'|NULL",
    "LowCardinality(String)": f"'a'|{AWKWARD_TEXT}|'a'",
    "LowCardinality(Nullable(String))": "''|NULL|'a'",
    "Array(String)": f"[{AWKWARD_TEXT}, '']|[]|['],[']",
    "Array(Nullable(Float64))": "[1.5, NULL]|[]|[NULL]",
    "Array(Array(Date))": "[[], ['2024-02-29']]|[]|[[]]",
    "Array(Map(String, Bool))": "[map('a', true), map()]|[]|[map()]",
    "Map(LowCardinality(String), String)": f"map({AWKWARD_TEXT}, ':', '', '')|map()|map('k', '1', 'k', '2')",
    "Map(Int64, Array(UInt64))": "map(-1, [1, 2])|map()|map(0, [])",
    "Tuple(UInt8, Tuple(String, Array(Int8)))": "(1, ('a,b', [-1]))|(0, ('', []))|(2, ('\"', [1, 2]))",
    "Tuple(a Tuple(b DateTime, c Int8), `d e` String)": "((5, 1), 'x')|((0, 0), '')|((9, -1), '/')",
    "Enum8('a\"b' = -1, 'c' = 2)": "'c'|-1|'c'",
    "Array(Nullable(Enum16('x' = 1000)))": "['x', NULL]|[]|['x']",
    "FixedString(3)": "'a\"'|''|'abc'",
    "IPv4": "'10.0.0.1'|'0.0.0.0'|'255.255.255.255'",
    "Nullable(IPv6)": "'2001:db8::1'|NULL|'1.2.3.4'",
}
NAMES = ["id", '`a "b"\\t/é`', *(f"c{n}" for n in range(1, len(VALUES)))]
COLUMNS = ", ".join(f"{name} {kind}" for name, kind in zip(NAMES, ["UInt8", *VALUES], strict=True))
CELLS = zip("123", *(values.split("|") for values in VALUES.values()), strict=True)
ROWS = ", ".join(f"({', '.join(row)})" for row in CELLS)

HEADED = ["TabSeparated", "CSV", "JSONCompactEachRow", "JSONCompactStringsEachRow", "RowBinary"]
EXACT = [name + header for name in HEADED for header in ["", "WithNames", "WithNamesAndTypes"]]
EXACT += ["JSON", "JSONCompact", "JSONEachRow", "Values", "TSKV", "JSONStrings", "JSONCompactStrings"]
EXACT += ["JSONStringsEachRow"]
ARROW_READERS = {
    "Arrow": lambda data: pa.ipc.open_file(data).read_all(),
    "ArrowStream": lambda data: pa.ipc.open_stream(data).read_all(),
    "Parquet": lambda data: pq.read_table(io.BytesIO(data)),
}
SELECT = "SELECT * FROM awkward ORDER BY id"
# What no table can hold, or no text format bring back.
EXPRESSIONS = "SELECT nan AS a, -inf AS b, [inf] AS c, NULL AS d, [] AS e, toNullable(nan) AS f"


@pytest.fixture(scope="module")
def clickhouse(server):
    """Both sides have the table `awkward`."""
    with session.Session() as oracle:
        oracle.query("SET session_timezone = 'UTC'")
        oracle.query(f"CREATE TABLE awkward ({COLUMNS}) ENGINE = Memory")
        oracle.query(f"INSERT INTO awkward VALUES {ROWS}")
        server.post(f"CREATE TABLE awkward ({COLUMNS}) ENGINE = MergeTree ORDER BY id")
        server.post(f"INSERT INTO awkward VALUES {ROWS}")
        yield lambda sql, name="TabSeparated": oracle.query(sql, name).bytes()


def run_client(server, sql, rows=b""):
    command = [BINARY, "client", "--port", str(server.native), "--query", sql]
    return subprocess.run(command, input=rows, stdout=subprocess.PIPE, timeout=PATIENCE, check=True).stdout


def without_statistics(data):
    return re.sub(rb'("(elapsed|rows_read|bytes_read)": )[0-9.]+', rb"\1", data)


def create(server, table, columns):
    server.post(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY tuple()")


@pytest.mark.parametrize("name", [*EXACT, "TabSeparatedRawWithNames", "Native"])
def test_a_result_has_clickhouses_bytes(server, clickhouse, name):
    for sql in [SELECT, "SELECT * FROM awkward WHERE id = 9", EXPRESSIONS]:
        expected = without_statistics(clickhouse(sql, name))
        assert without_statistics(server.post(sql, default_format=name)) == expected
        assert without_statistics(run_client(server, f"{sql} FORMAT {name}")) == expected


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("CSVWithNames", "format_csv_delimiter = ';'"),
        ("JSONEachRow", "output_format_json_quote_64bit_integers = true"),
        *(
            (name, f"date_time_output_format = '{style}'")
            for name in ["TabSeparated", "CSV", "TSKV", "Values", "JSONEachRow", "JSONStringsEachRow"]
            for style in ["iso", "unix_timestamp"]
        ),
    ],
)
def test_settings_change_a_result_as_in_clickhouse(server, clickhouse, name, setting):
    expected = clickhouse(f"{SELECT} SETTINGS {setting}", name)
    assert server.post(f"{SELECT} FORMAT {name} SETTINGS {setting}") == expected
    assert run_client(server, f"SET {setting}; {SELECT} FORMAT {name}") == expected


def test_nan_and_infinity_can_be_strings_in_json(server, clickhouse):
    sql = f"{EXPRESSIONS} SETTINGS output_format_json_quote_denormals = 1"
    assert server.post(sql, default_format="JSONEachRow") == clickhouse(sql, "JSONEachRow")


@pytest.mark.parametrize("name", ["Pretty", "PrettyCompact", "Vertical"])
def test_a_format_for_people_is_clickhouses_on_printable_text(server, clickhouse, name):
    # A FixedString's zeros are control characters, and ClickHouse gives a named tuple's members columns of their own.
    kinds = [it for it in zip(NAMES[1:], VALUES, strict=True) if not it[1].startswith(("FixedString", "Tuple(a"))]
    printable = [column for column, kind in kinds if AWKWARD_TEXT not in VALUES[kind] and column.isalnum()]
    statements = [f"SELECT id, {column} AS a_wide_name_of_a_column FROM awkward ORDER BY id" for column in printable]
    statements += [
        "SELECT 'é語' AS text, number * 100000 AS large FROM numbers(50)",
        "SELECT 1234567 AS not_last, -2.5e9 AS last",
        "SELECT id FROM awkward WHERE id = 9",
    ]
    for sql in statements:
        assert server.post(sql, default_format=name).decode() == clickhouse(sql, name).decode(), sql


@pytest.mark.parametrize("name", ARROW_READERS)
def test_arrow_and_parquet_have_clickhouses_types_and_values(server, clickhouse, name):
    """Their bytes depend on the library that writes them."""
    read = ARROW_READERS[name]
    for sql in [SELECT, "SELECT id FROM awkward WHERE id = 9"]:
        expected = read(clickhouse(sql, name))
        for data in [server.post(sql, default_format=name), run_client(server, f"{sql} FORMAT {name}")]:
            assert read(data).schema.types == expected.schema.types
            assert read(data).equals(expected)


@pytest.mark.parametrize("name", [*EXACT, "Native", *ARROW_READERS])
def test_what_clickhouse_writes_is_read_back(server, clickhouse, table, name):
    data = clickhouse(SELECT, name)
    create(server, table, COLUMNS)
    server.post(f"INSERT INTO {table} FORMAT {name}", data)
    server.post(f"INSERT INTO {table} FORMAT {name}\n".encode() + data)
    run_client(server, f"INSERT INTO {table} FORMAT {name}", data)
    thrice = b"".join(line * 3 for line in io.BytesIO(clickhouse(SELECT)))
    assert server.post(f"SELECT * FROM {table} ORDER BY id") == thrice


BYTES = r"SELECT 'a\xff\n\"\xe2\x82' AS s, ['\xc3', '\xa9'] AS a, map('\xfe', '\\\xfd') AS m"


@pytest.mark.parametrize("name", [*EXACT, "Native", *ARROW_READERS])
def test_bytes_that_are_not_utf8_go_out_and_come_in_as_in_clickhouse(server, clickhouse, table, name):
    data = clickhouse(BYTES, name)
    if name not in ARROW_READERS:
        assert without_statistics(server.post(BYTES, default_format=name)) == without_statistics(data)
    if name not in ["JSON", "JSONCompact", "JSONStrings", "JSONCompactStrings"]:
        create(server, table, "s String, a Array(String), m Map(String, String)")
        server.post(f"INSERT INTO {table} FORMAT {name}", data)
        run_client(server, f"INSERT INTO {table} FORMAT {name}", data)
        assert server.post(f"SELECT * FROM {table}") == clickhouse(BYTES) * 2


@pytest.mark.parametrize("name", ARROW_READERS)
def test_arrow_and_parquet_are_valid_text_or_exact_bytes(server, name):
    sql, read = r"SELECT arrayJoin(['é', 'a\xff', NULL]) AS s", ARROW_READERS[name]
    assert read(server.post(sql, default_format=name))["s"].to_pylist() == ["é", "a\ufffd", None]
    setting = {f"output_format_{name.removesuffix('Stream').lower()}_string_as_string": 0}
    assert read(server.post(sql, default_format=name, **setting))["s"].to_pylist() == ["é".encode(), b"a\xff", None]


def test_raw_bytes_in_a_statement_a_parameter_or_a_script_are_kept(server, table):
    assert server.post(b"SELECT hex('\xff\\\xfe'), hex({p:String})", param_p=b"\xfd") == b"FF5CFE\tFD\n"
    create(server, table, "s String")
    script = f"INSERT INTO {table} VALUES ('\xfe'); INSERT INTO {table} FORMAT CSV\n\xff\n".encode("latin-1")
    subprocess.run([BINARY, "client", "--port", str(server.native)], input=script, timeout=PATIENCE, check=True)
    assert server.post(f"SELECT hex(s) FROM {table} ORDER BY s") == b"FE\nFF\n"


def test_a_table_moves_over_with_its_own_statement_and_a_pipe(server, clickhouse):
    columns = "ts DateTime64(9) CODEC(Delta, ZSTD), s String DEFAULT 'x', INDEX i s TYPE bloom_filter GRANULARITY 4"
    clickhouse(f"CREATE TABLE moved ({columns}) ENGINE = MergeTree PARTITION BY toDate(ts) ORDER BY ts")
    clickhouse("INSERT INTO moved SELECT toDateTime64(number * 1000, 9), toString(number) FROM numbers(300)")
    run_client(server, clickhouse("SHOW CREATE TABLE moved", "TSVRaw"))
    run_client(server, "INSERT INTO moved FORMAT Native", clickhouse("SELECT * FROM moved", "Native"))
    assert server.post("SELECT * FROM moved ORDER BY ts") == clickhouse("SELECT * FROM moved ORDER BY ts")


LOOSE_COLUMNS = "n UInt8 DEFAULT 7, s Nullable(String) DEFAULT 'd', `a.b` Float64, t DateTime64(3, 'UTC')"
LOOSE = [
    ("TSV", b"\t\t0\t2024-01-01\n\\N\t\\N\t\\N\t\\N\n1\ta\\\nb\\x41\tnan\t1700000000.5"),
    ("TSV", b"n\ts\ta.b\tt\n1\tx\t2\t2024-01-01T10:00:00+02:00\n"),
    ("TSVWithNames", b"s\tunknown\nx\ty\n"),
    ("CSV", b',,,\n\\N,\\N,1,2024-01-01,\r\n "1" , "\\N" , 1e3 ,"2024-01-01 01:02:03"\n2,"",inf,\n3, a b ,0,'),
    ("CSVWithNames", b'\xef\xbb\xbf"s",n\r\n"a\r\n""b""",1\r\n'),
    ("JSONEachRow", b'{}\n{"n":null,"s":null}\n{"n":"1","s":1.50,"x":{"y":[]}} , {"n":true,"s":{"k": [1]}};'),
    (
        "JSONEachRow",
        b'[{"a":{"b":1.5,"c":2},"t":0},\n{"t":1700000000.25,"s":"\\ud83d\\ude00\\/"},{"n":"","t":20240101}]',
    ),
    ("JSONCompactEachRow", b'[1, "a", "-inf", "2024-01-01T00:00:00.1239Z"],[null, null, null, null]'),
]


@pytest.mark.parametrize(("name", "data"), LOOSE)
def test_loosely_written_rows_mean_what_they_do_in_clickhouse(server, clickhouse, table, tmp_path, name, data):
    (tmp_path / "rows").write_bytes(data)
    settings = "SETTINGS input_format_import_nested_json = 1"
    clickhouse(f"CREATE TABLE {table} ({LOOSE_COLUMNS}) ENGINE = Memory")
    clickhouse(f"INSERT INTO {table} FROM INFILE '{tmp_path}/rows' {settings} FORMAT {name}")
    create(server, table, LOOSE_COLUMNS)
    server.post(f"INSERT INTO {table} {settings} FORMAT {name}", data)
    run_client(server, f"INSERT INTO {table} {settings} FORMAT {name}", data)
    assert server.post(f"SELECT * FROM {table} ORDER BY _seq") == clickhouse(f"SELECT * FROM {table}") * 2


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("TSV", b"\xef\xbb\xbf1\t\xc3\xa9\r\n\r\n2\t\xef\xbf\xbd\r\n\r\n"),
        ("TSVWithNames", "\ufeffn\ts\r\n1\té\r\n2\t\ufffd".encode("utf-16-le")),
        ("CSV", b"n,s\r1,\xc3\xa9\r2,\xef\xbf\xbd\r\r"),
        ("JSONEachRow", b'\xef\xbb\xbf{"n": 1, "s": "\\u00E9"}\r\n\r\n{\n  "n": 2,\n  "s": "\\ufffd"\n}'),
    ],
)
def test_a_file_as_it_was_saved_reads_as_a_clean_one(server, table, name, data):
    create(server, table, "n UInt8, s String")
    server.post(f"INSERT INTO {table} FORMAT {name}", data)
    assert server.post(f"SELECT * FROM {table} ORDER BY n").decode() == "1\té\n2\t\ufffd\n"


@pytest.mark.parametrize("name", ["CSV", "CSVWithNames"])
def test_settings_after_the_format_are_no_row(server, table, name):
    create(server, table, "s String")
    sql, rows = f"INSERT INTO {table} FORMAT {name} settings format_csv_delimiter = ';'", b"s\na,b\n"
    server.post(sql, rows)
    server.post(f"{sql}\r\n".encode() + rows)
    run_client(server, sql, rows)
    assert server.post(f"SELECT s FROM {table} WHERE s != 's'") == b"a,b\n" * 3


def arrow_stream(**columns):
    rows, sink = pa.table(columns), io.BytesIO()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue()


def test_any_arrow_type_that_fits_is_converted(server, table):
    create(server, table, "n Float64, s String, b String, l Array(Int8), t DateTime, d Date")
    data = arrow_stream(
        n=pa.array([1, None]).cast(pa.decimal128(22, 2)),
        s=pa.array(["x", None]).dictionary_encode(),
        b=pa.array([b"\xff", b""], pa.binary_view()),
        l=pa.array([[1, None], None], pa.list_(pa.int64(), 2)),
        t=pa.array([1_500_000, None], pa.timestamp("us", "+02:00")),
        d=pa.array([86_400_000, 0], pa.date64()),
        unknown=pa.array([None, None], pa.month_day_nano_interval()),
    )
    server.post(f"INSERT INTO {table} FORMAT ArrowStream", data)
    assert server.post(f"SELECT * FROM {table} ORDER BY _seq").splitlines() == [
        b"1\tx\t\xff\t[1,0]\t1970-01-01 00:00:01\t1970-01-02",
        b"0\t\t\t[]\t1970-01-01 00:00:00\t1970-01-01",
    ]


BAD = [
    ("TSV", b"1\ta\n2\n", "Row 2: The number of values is 1, and not 2"),
    ("TSV", b"1\ta\nx\tb\n", "'x' as UInt8, in column `n`"),
    ("CSV", b'1,a\n2,"b\n3,c\n', "Row 2: A quote is never closed"),
    ("CSVWithNames", b"n;s\n1;a\n", "Its first is `n;s`"),
    ("CSVWithNames", b'"n";"s"\n1;a\n', "format_csv_delimiter"),
    ("CSVWithNames", b"n,n\n1,2\n", "twice"),
    ("JSONEachRow", b'{"n":1}\n{"n":2', "Row 2: Bad JSON"),
    ("JSONEachRow", b'{"n":1}\n]{"n":2}', "Other text follows row 1"),
    ("JSON", b'{"meta":[],"data":[{"n":1}', "`]` is missing"),
    ("JSONCompactEachRow", b"[1]", "Row 1: The number of values"),
    ("RowBinary", b"\x01\x01a\x02\x05b", "Row 2: The data is cut short"),
    ("ArrowStream", arrow_stream(n=[1])[:-12], "cut short"),
    ("ArrowStream", arrow_stream(n=[[1]]), "Cannot convert"),
    ("Arrow", b"n,s\n1,a\n", "as Arrow"),
    ("Parquet", b"n,s\n1,a\n" * 9, "as Parquet"),
]


@pytest.mark.parametrize(("name", "data", "cause"), BAD, ids=[f"{name}: {cause}" for name, _, cause in BAD])
def test_bad_data_is_refused_whole_and_its_cause_named(server, table, name, data, cause):
    create(server, table, "n UInt8, s String")
    with pytest.raises(Refusal, match=f"^400 .*{cause}"):
        server.post(f"INSERT INTO {table} FORMAT {name}", data)
    assert server.post(f"SELECT count() FROM {table}") == b"0\n"


@pytest.mark.parametrize("name", ["TSV", "JSON", "RowBinary", "Arrow", "Parquet"])
def test_rows_in_several_blocks_go_through_a_pipe(server, table, name):
    create(server, table, "n UInt64, s String")
    select = "SELECT number AS n, repeat('x', if(n % 1000 = 0, 150000, 1)) AS s FROM numbers(70000)"
    run_client(server, f"INSERT INTO {table} FORMAT {name}", server.post(select, default_format=name))
    totals = "SELECT count(), sum(n), sum(length(s)) FROM "
    assert server.post(totals + table) == server.post(f"{totals}({select})")


def test_row_binary_with_defaults_may_leave_out_any_value(server, table):
    create(server, table, "n UInt8 DEFAULT 7, s Nullable(String) DEFAULT 'x', e Enum8('a' = 3, 'b' = 4), l Array(Int8)")
    rows = b"\1\1\1\1" + b"\0\2\0\1\0\4\0\1\5" + b"\1\0\0\1y\1\1"
    server.post(f"INSERT INTO {table} FORMAT RowBinaryWithDefaults\n".encode() + rows)
    assert server.post(f"SELECT * FROM {table}") == b"7\tx\ta\t[]\n2\t\\N\tb\t[5]\n7\ty\ta\t[]\n"


def test_tskv_takes_its_names_in_any_order(server, table):
    create(server, table, "n UInt8 DEFAULT 7, `a=b` String")
    server.post(f"INSERT INTO {table} FORMAT TSKV\n".encode() + b"tskv\ta\\=b=x=\\ty\tother=1\r\n\nn=2")
    assert server.post(f"SELECT * FROM {table}") == b"7\tx=\\ty\n2\t\n"


JSON_COLUMNS = (
    "id UInt8, doc JSON(n UInt16, `a.t` DateTime('Asia/Tokyo'), l Array(LowCardinality(String))), docs Array(JSON)"
)
DOCUMENTS = rb"""
{"id":1,"doc":{"n":5,"a":{"t":"2024-01-01 00:00:00","s":"it's \"/\t"},"l":["x"],"f":-1.5,"ok":true},"docs":[{"a":1},{}]}
{"id":2,"doc":{"f":"text","big":18446744073709551615,"list":[1,null],"mixed":[1,"a",[2]],"objects":[{"k":{"v":1}}]}}
{"id":3}
"""
JSON_TEXT_FORMATS = ["TabSeparated", "CSV", "TSKV", "Values", "JSONEachRow", "JSONCompact", "JSONStringsEachRow"]


@pytest.fixture(scope="module")
def documents(server, clickhouse):
    """Both sides have the table `documents`."""
    clickhouse(f"CREATE TABLE documents ({JSON_COLUMNS}) ENGINE = Memory")
    clickhouse(f"INSERT INTO documents FORMAT JSONEachRow {DOCUMENTS.decode()}")
    create(server, "documents", JSON_COLUMNS)
    server.post("INSERT INTO documents FORMAT JSONEachRow", DOCUMENTS)
    return "SELECT * FROM documents ORDER BY id"


@pytest.mark.usefixtures("documents")
@pytest.mark.parametrize("name", JSON_TEXT_FORMATS)
def test_json_and_its_paths_have_clickhouses_text(server, clickhouse, name):
    sql = "SELECT doc, docs, doc.n n, doc.f f, doc.a.s s, doc.list l, doc.mixed m FROM documents ORDER BY id"
    expected = without_statistics(clickhouse(sql, name))
    assert without_statistics(server.post(sql, default_format=name)) == expected
    assert without_statistics(run_client(server, f"{sql} FORMAT {name}")) == expected


AS_STRINGS = {
    "output_format_native_write_json_as_string": 1,
    "output_format_binary_write_json_as_string": 1,
    "input_format_binary_read_json_as_string": 1,
}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in [*JSON_TEXT_FORMATS, "RowBinary", "Native"]),
        ("RowBinary", AS_STRINGS),
        ("Native", AS_STRINGS),
    ],
)
def test_json_is_read_back_from_clickhouse_and_from_itself(server, clickhouse, documents, table, name, settings):
    clause = ", ".join(f"{setting} = {value}" for setting, value in {"max_threads": 1, **settings}.items())
    create(server, table, JSON_COLUMNS)
    for data in [
        clickhouse(f"{documents} SETTINGS {clause}", name),
        server.post(documents, default_format=name, **settings),
    ]:
        server.post(f"INSERT INTO {table} FORMAT {name}", data, **settings)
    twice = b"".join(line * 2 for line in io.BytesIO(clickhouse(documents)))
    assert server.post(f"SELECT * FROM {table} ORDER BY id") == twice


@pytest.mark.usefixtures("documents")
@pytest.mark.parametrize("name", ["RowBinaryWithNamesAndTypes", "Native"])
def test_clickhouse_reads_json_and_dynamic_values_in_binary(server, clickhouse, table, tmp_path, name):
    sql = "SELECT id, doc, docs, doc.f AS f, doc.mixed AS m FROM documents ORDER BY id"
    (tmp_path / "rows").write_bytes(server.post(sql, default_format=name))
    assert clickhouse(f"SELECT * FROM file('{tmp_path}/rows', {name})") == clickhouse(sql)
    create(server, table, f"{JSON_COLUMNS}, f Dynamic, m Dynamic")
    server.post(f"INSERT INTO {table} FORMAT {name}", clickhouse(sql, name))
    assert server.post(f"SELECT * FROM {table}") == clickhouse(sql)


def test_json_as_object_fills_one_column(server, table):
    create(server, table, "doc JSON")
    run_client(server, f"INSERT INTO {table} FORMAT JSONAsObject", b'{"b": 1,\n "a": {"c": "x"}}\n{}')
    assert server.post(f"SELECT * FROM {table}") == b'{"a":{"c":"x"},"b":1}\n{}\n'
