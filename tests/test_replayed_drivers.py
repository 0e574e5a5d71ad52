"""The HTTP requests of drivers that the tests do not build: the Rust crate `clickhouse`, clickhouse-go and JDBC."""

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


def test_jdbc_lists_tables_columns_keys_types_and_functions(server, table):
    """What each call of its DatabaseMetaData reads, and how."""
    server.post(f"CREATE TABLE {table} (code FixedString(3), cost Decimal(9, 2), n UInt8) ORDER BY (code, n)")
    questions = {
        "SELECT t.name, t.engine, d.engine, t.is_temporary FROM system.tables t "
        f"JOIN system.databases d ON system.tables.database = system.databases.name WHERE t.name LIKE '{table}'": (
            f"{table}\tMergeTree\tAtomic\t0\n"
        ),
        "SELECT name, character_octet_length::Nullable(Int32), toInt32(IF (numeric_scale == 0, NULL, numeric_scale)), "
        "toInt32(numeric_precision_radix), position(upper(type), 'NULLABLE') >= 1 ? 'YES' : 'NO' AS IS_NULLABLE "
        f"FROM system.columns WHERE table LIKE '{table}' ORDER BY system.columns.position": (
            "code\t3\t\\N\t\\N\tNO\ncost\t\\N\t2\t10\tNO\nn\t\\N\t\\N\t2\tNO\n"
        ),
        "SELECT trim(c.1), CAST(c.2 AS Int16) FROM system.tables ARRAY JOIN arrayZip(splitByChar(',', primary_key), "
        f"arrayEnumerate(splitByChar(',', primary_key))) AS c WHERE system.tables.name ILIKE '{table}'": (
            "code\t1\nn\t2\n"
        ),
        "SELECT name, CAST(attrs.c2 AS Nullable(Int32)) AS PRECISION, CAST(not(attrs.c3) AS Boolean), "
        "dt.case_insensitive FROM system.data_type_families dt "
        "LEFT JOIN (SELECT * FROM VALUES (('Int8', 3, true), ('UInt8', 3, false), )) "
        "AS attrs ON (dt.name = attrs.c1) WHERE alias_to == '' AND name LIKE '%Int8' ORDER BY name": (
            "Int8\t3\tfalse\t0\nUInt8\t3\ttrue\t0\n"
        ),
        "SELECT endsWith(concat(description, '(', origin, ')'), '(System)') FROM system.functions WHERE name = 'MD5'": (
            "1\n"
        ),
        f"DESCRIBE TABLE (SELECT n FROM {table}) FORMAT TSKV": (
            "name=n\ttype=UInt8\tdefault_type=\tdefault_expression=\tcomment=\tcodec_expression=\tttl_expression=\n"
        ),
    }
    assert {sql: server.post(sql).decode() for sql in questions} == questions
