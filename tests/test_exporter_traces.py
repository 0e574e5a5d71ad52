"""The tables in which the OpenTelemetry Collector's exporter keeps traces, and how Grafana then finds one trace."""

from datetime import UTC, datetime, timedelta

ATTRIBUTES = "Map(LowCardinality(String), String)"

SCHEMA = [
    f"""CREATE TABLE IF NOT EXISTS "default"."otel_traces" (
        Timestamp DateTime64(9) CODEC(Delta, ZSTD(1)), TraceId String, SpanId String, SpanName LowCardinality(String),
        ServiceName LowCardinality(String), SpanAttributes {ATTRIBUTES}, Duration UInt64,
        Events Nested (Timestamp DateTime64(9), Name LowCardinality(String), Attributes {ATTRIBUTES}) CODEC(ZSTD(1)),
        Links Nested (TraceId String, SpanId String, Attributes {ATTRIBUTES}) CODEC(ZSTD(1)),
        INDEX by_trace TraceId TYPE bloom_filter(0.001) GRANULARITY 1,
        INDEX by_key mapKeys(SpanAttributes) TYPE bloom_filter(0.01) GRANULARITY 1
    ) ENGINE = MergeTree() PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))
    TTL toDate(Timestamp) + toIntervalDay(3) SETTINGS index_granularity = 8192, ttl_only_drop_parts = 1""",
    """CREATE TABLE IF NOT EXISTS "default"."otel_traces_trace_id_ts" (TraceId String, Start DateTime, End DateTime)
    ENGINE = MergeTree() PARTITION BY toDate(Start) ORDER BY (TraceId, Start)""",
    """CREATE MATERIALIZED VIEW IF NOT EXISTS "default"."otel_traces_trace_id_ts_mv"
    TO "default"."otel_traces_trace_id_ts" AS SELECT TraceId, min(Timestamp) AS Start, max(Timestamp) AS End
    FROM "default"."otel_traces" WHERE TraceId != '' GROUP BY TraceId""",
]

INSERT = """INSERT INTO otel_traces (
    Timestamp, TraceId, SpanId, SpanName, ServiceName, Events.Timestamp, Events.Name, Events.Attributes) VALUES"""

ONE_TRACE = """
WITH 't1' AS trace_id,
    (SELECT min(Start) FROM otel_traces_trace_id_ts WHERE TraceId = trace_id) AS trace_start,
    (SELECT max(End) + 1 FROM otel_traces_trace_id_ts WHERE TraceId = trace_id) AS trace_end
SELECT SpanId, arrayMap((name, attributes) -> (name, attributes['type']), Events.Name, Events.Attributes)
FROM otel_traces WHERE TraceId = trace_id AND Timestamp >= trace_start AND Timestamp <= trace_end ORDER BY Timestamp
"""


def test_a_trace_is_found_through_the_view_of_its_times(server):
    client = server.client()
    for statement in SCHEMA * 2:
        client.execute(statement)
    began = datetime.now(UTC).replace(microsecond=500_000)
    ended = began + timedelta(seconds=5)
    client.execute(INSERT, [(began, trace, "a", "GET", "api", [], [], []) for trace in ("t1", "t2", "")])
    client.execute(INSERT, [(ended, "t1", "b", "query", "db", [ended], ["exception"], [{"type": "Timeout"}])])
    assert client.execute("SELECT TraceId FROM otel_traces_trace_id_ts ORDER BY 1") == [("t1",), ("t1",), ("t2",)]
    assert client.execute(ONE_TRACE) == [("a", []), ("b", [("exception", "Timeout")])]
