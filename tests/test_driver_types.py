"""Every type, both ways, through the stock clickhouse-driver."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal
from ipaddress import ip_address
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

AN_ID = UUID("00112233-4455-6677-8899-aabbccddeeff")
TOKYO = ZoneInfo("Asia/Tokyo")

# A type, values of it, and the text of the first. The text catches a fault that reading and writing share.
CASES = [
    *(
        (f"Int{bits}", [-(2 ** (bits - 1)), 0, 2 ** (bits - 1) - 1], str(-(2 ** (bits - 1))))
        for bits in (8, 16, 32, 64)
    ),
    *((f"UInt{bits}", [2**bits - 2, 0, 1], str(2**bits - 2)) for bits in (8, 16, 32, 64)),
    ("Float32", [1.5, -math.inf, 0.0], "1.5"),
    ("Float64", [0.1, math.inf, -1e308], "0.1"),
    ("Decimal(9, 2)", [Decimal("-0.05"), Decimal("9999999.99"), Decimal(0)], "-0.05"),
    ("Decimal(18, 9)", [Decimal("1.5"), Decimal("-123456789.123456789")], "1.5"),
    ("Nullable(Decimal(38, 4))", [Decimal("-1234567890123456789012.3456"), None], "-1234567890123456789012.3456"),
    ("Array(Decimal(20, 1))", [[Decimal("0.1"), Decimal(-2)], []], "[0.1,-2]"),
    ("String", ["a", b"\xff\x00\xfe", b"\xc3"], "a"),
    ("Bool", [True, False], "true"),
    ("String", ["naïve 日本語 🌾", "", "a\0b\n'\\", "x" * 70_000], "naïve 日本語 🌾"),
    ("Date32", [date(2024, 2, 29), date(1900, 1, 1), date(2299, 12, 31)], "2024-02-29"),
    ("Date", [date(2024, 2, 29), date(1970, 1, 1), date(2149, 6, 6)], "2024-02-29"),
    ("DateTime", [datetime(2024, 2, 29, 1, 2, 3), datetime(2106, 2, 7, 6, 28, 15)], "2024-02-29 01:02:03"),
    ("DateTime('Asia/Tokyo')", [datetime(2024, 1, 1, 9, tzinfo=TOKYO)], "2024-01-01 09:00:00"),
    ("DateTime64(3)", [datetime(2024, 1, 1, 0, 0, 0, 250000), datetime(1960, 1, 1)], "2024-01-01 00:00:00.250"),
    ("DateTime64(9, 'UTC')", [datetime(2024, 1, 1, 0, 0, 0, 500000, UTC)], "2024-01-01 00:00:00.500000000"),
    ("UUID", [AN_ID, UUID(int=0)], str(AN_ID)),
    ("FixedString(4)", ["ab", "", "abcd"], "ab"),
    ("LowCardinality(FixedString(2))", ["a", "", "ab", "a"], "a"),
    ("Enum8('a' = -1, 'b' = 2)", ["b", "a"], "b"),
    ("Nullable(Enum16('a' = 1000))", ["a", None], "a"),
    ("IPv4", [ip_address("10.0.0.1"), ip_address("255.0.0.0")], "10.0.0.1"),
    ("Array(IPv6)", [[ip_address("2001:db8::1")], []], "['2001:db8::1']"),
    ("Tuple(code UInt16, text String)", [(404, "gone")], "(404,'gone')"),
    (
        "JSON",
        [{"a": {"b": 1}, "c": "x", "f": 1.0, "l": [1, 2]}, {}, {"c": True}],
        '{"a":{"b":1},"c":"x","f":1,"l":[1,2]}',
    ),
    ("Nullable(Int32)", [-7, None, 0], "-7"),
    ("Nullable(String)", ["a", None, ""], "a"),
    ("Nullable(UUID)", [AN_ID, None], str(AN_ID)),
    ("LowCardinality(String)", ["a", "", "b", "a"], "a"),
    ("LowCardinality(String)", [str(n) for n in range(700)], "0"),
    ("LowCardinality(Nullable(String))", ["a", None, "", "a"], "a"),
    ("Array(UInt16)", [[1, 2], [], [3]], "[1,2]"),
    ("Array(Nullable(String))", [["a", None], []], "['a',NULL]"),
    ("Array(Array(UUID))", [[[AN_ID], []], [], [[]]], f"[['{AN_ID}'],[]]"),
    ("Array(LowCardinality(String))", [["a", "b", "a"], []], "['a','b','a']"),
    ("Array(LowCardinality(String))", [[], []], "[]"),
    ("Map(String, UInt64)", [{"a": 1, "b": 2}, {}], "{'a':1,'b':2}"),
    ("Map(LowCardinality(String), String)", [{"k": "v"}, {}, {"k": "", "l": "w"}], "{'k':'v'}"),
    ("Map(LowCardinality(String), String)", [{}], "{}"),
    ("Map(UInt8, Array(Nullable(Float64)))", [{1: [0.5, None]}, {2: []}], "{1:[0.5,NULL]}"),
]


@pytest.mark.parametrize(("kind", "values", "text"), CASES, ids=[case[0] for case in CASES])
def test_values_come_back_as_they_went_in(client, table, kind, values, text):
    client.execute(f"CREATE TABLE {table} (id UInt32, value {kind}) ENGINE = MergeTree ORDER BY id")
    rows = list(enumerate(values))
    assert client.execute(f"INSERT INTO {table} VALUES", rows) == len(rows)

    select = f"SELECT * FROM {table} ORDER BY id"
    assert client.execute(select, with_column_types=True) == (rows, [("id", "UInt32"), ("value", kind)])
    client.execute(f"SYSTEM FLUSH TABLE {table}")
    assert client.execute(f"{select} LIMIT 1000 OFFSET 1") == rows[1:]
    assert client.execute(f"SELECT toString(value) FROM {table} WHERE id = 0") == [(text,)]


def test_types_that_only_expressions_have(client):
    rows, columns = client.execute("SELECT NULL, [], [NULL], (1, ('a', [2]))", with_column_types=True)
    assert rows == [(None, [], [None], (1, ("a", [2])))]
    assert [kind for _, kind in columns] == [
        "Nullable(Nothing)",
        "Array(Nothing)",
        "Array(Nullable(Nothing))",
        "Tuple(UInt8, Tuple(String, Array(UInt8)))",
    ]


def test_bytes_that_are_not_utf8_are_kept(client, table):
    client.execute(f"CREATE TABLE {table} (s String, tag LowCardinality(String)) ENGINE = MergeTree ORDER BY s")
    client.execute(f"INSERT INTO {table} VALUES", [(b"a\xffb", b"\xc3")], settings={"strings_as_bytes": True})
    assert client.execute(f"SELECT * FROM {table}") == [(b"a\xffb", b"\xc3")]
