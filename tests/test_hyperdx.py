"""HyperDX's published query builder, on a table laid out as ClickStack's."""

from conftest import run_node_project

ATTRIBUTES = "Map(LowCardinality(String), String) CODEC(ZSTD(1))"

TABLE = f"""
CREATE TABLE otel_logs (
    Timestamp DateTime64(9) CODEC(Delta(8), ZSTD(1)), TraceId String, SpanId String,
    SeverityText LowCardinality(String), SeverityNumber UInt8, ServiceName LowCardinality(String), Body String,
    ResourceAttributes {ATTRIBUTES}, LogAttributes {ATTRIBUTES},
    `__hdx_materialized_k8s.pod.name` LowCardinality(String) MATERIALIZED ResourceAttributes['k8s.pod.name'],
    Pairs Array(String) ALIAS arrayMap(kv -> concat(kv.1, '=', kv.2), LogAttributes::Array(Tuple(String, String))),
    INDEX by_trace TraceId TYPE text(tokenizer = 'array'),
    INDEX by_key mapKeys(LogAttributes) TYPE text(tokenizer = 'array'),
    INDEX by_pair Pairs TYPE text(tokenizer = 'array'),
    INDEX by_word lower(Body) TYPE text(tokenizer = 'splitByNonAlpha')
) ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp)
SETTINGS ttl_only_drop_parts = 1, enable_block_number_column = 1, enable_block_offset_column = 1
"""

ROWS = """
    ('2026-03-08 10:00:01', 't1', '1', 'info', 9, 'api', 'started', {'k8s.pod.name': 'api-1'}, {'took': '5'}),
    ('2026-03-08 10:00:30', 't1', '2', 'error', 17, 'api', 'Disk full', {'k8s.pod.name': 'api-1'}, {'took': '15'}),
    ('2026-03-08 10:02:00', 't2', '3', 'info', 9, 'api', 'served', {'k8s.pod.name': 'api-1'}, {'took': '40'}),
    ('2026-03-08 10:03:00', 't2', '4', 'error', 17, 'db', 'full disk', {'k8s.pod.name': 'db-1'}, {})
"""


def test_hyperdx_searches_and_draws_charts(server, tmp_path):
    server.post(TABLE)
    server.post(f"INSERT INTO otel_logs VALUES {ROWS}")
    run_node_project("hyperdx", "hyperdx.test.js", server, tmp_path)
    assert server.post("SELECT SpanId FROM otel_logs WHERE has(Pairs, 'took=15')") == b"2\n"
