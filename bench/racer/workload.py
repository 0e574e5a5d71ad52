"""The tables, and the questions that people ask of logs."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

# The generated day ends here, at noon, so that it spans two partitions.
END = datetime(2026, 3, 10, 12, tzinfo=UTC)

KEY = "service, ts"

TABLE = """
CREATE TABLE logs (
    ts DateTime64(9, 'UTC'),
    service LowCardinality(String),
    host LowCardinality(String),
    level LowCardinality(String),
    status UInt16,
    latency_ms Float64,
    bytes UInt64,
    customer UInt32,
    request_id String,
    message String,
    INDEX by_time ts TYPE minmax GRANULARITY 1,
    INDEX by_latency latency_ms TYPE minmax GRANULARITY 1,
    INDEX by_bytes bytes TYPE minmax GRANULARITY 1,
    INDEX by_level level TYPE set(8) GRANULARITY 1,
    INDEX by_status status TYPE set(32) GRANULARITY 1,
    INDEX by_customer customer TYPE bloom_filter GRANULARITY 1,
    INDEX by_request request_id TYPE bloom_filter GRANULARITY 1,
    INDEX by_word message TYPE text(tokenizer = 'splitByNonAlpha')
) ENGINE = MergeTree PARTITION BY toYYYYMMDD(ts) ORDER BY ({key})
"""

# What logs are joined to. Every customer of the logs is here.
DIMENSIONS = [
    "CREATE TABLE customers (id UInt32, country UInt32, plan String) ENGINE = MergeTree ORDER BY id",
    "INSERT INTO customers SELECT number + 1, number * 7919 % 199, "
    "multiIf(number % 5000 = 4999, 'enterprise', number % 10 = 0, 'plus', 'free') FROM numbers(500000)",
    "OPTIMIZE TABLE customers FINAL",
    "CREATE TABLE countries (code UInt32, name String, region UInt8) ENGINE = MergeTree ORDER BY code",
    "INSERT INTO countries SELECT number, concat('country ', toString(number)), number % 12 FROM numbers(199)",
    "OPTIMIZE TABLE countries FINAL",
]


@dataclass(frozen=True)
class Query:
    name: str
    template: str
    """SQL with `{name}` for each of the values that `draw_values` gives."""


# No two rows have the same time, so each ORDER BY settles the whole order and answers can be compared row by row.
FAMILIES = {
    "top-K": [
        Query("latest page", "SELECT * FROM logs WHERE ts < '{time}' ORDER BY ts DESC LIMIT 50"),
        Query("page after a time", "SELECT * FROM logs WHERE ts >= '{time}' ORDER BY ts LIMIT 50 OFFSET 200"),
        Query(
            "a service's errors",
            "SELECT * FROM logs WHERE service = '{service}' AND status >= 500 ORDER BY ts DESC LIMIT 50",
        ),
        Query("latest with a word", "SELECT * FROM logs WHERE hasToken(message, '{word}') ORDER BY ts DESC LIMIT 50"),
        Query("slowest", "SELECT * FROM logs WHERE ts < '{time}' ORDER BY latency_ms DESC, ts LIMIT 20"),
        Query(
            "a service's largest",
            "SELECT ts, host, bytes FROM logs WHERE service = '{service}' ORDER BY bytes DESC, ts LIMIT 500",
        ),
    ],
    "order": [
        Query("along the key", "SELECT * FROM logs WHERE service >= '{service}' ORDER BY service, ts LIMIT 1000"),
        Query(
            "against the key",
            "SELECT * FROM logs WHERE service <= '{service}' ORDER BY service DESC, ts DESC LIMIT 1000",
        ),
        Query(
            "the key, then another",
            "SELECT service, bytes, ts FROM logs WHERE service >= '{service}' ORDER BY service, bytes, ts LIMIT 100",
        ),
        Query("by text", "SELECT request_id, ts FROM logs WHERE ts < '{time}' ORDER BY request_id, ts LIMIT 100"),
        Query(
            "a deep page",
            "SELECT ts, host, message FROM logs WHERE ts < '{time}' ORDER BY ts DESC LIMIT 50 OFFSET 100000",
        ),
    ],
    "search": [
        Query("one request", "SELECT * FROM logs WHERE request_id = '{request}' ORDER BY ts"),
        Query("one customer", "SELECT ts, message FROM logs WHERE customer = {customer} ORDER BY ts"),
        Query("a number in the text", "SELECT ts, message FROM logs WHERE hasToken(message, '{order}') ORDER BY ts"),
        Query("part of an address", "SELECT count() FROM logs WHERE message LIKE '%{subnet}%'"),
        Query("count a word", "SELECT count() FROM logs WHERE hasToken(message, '{word}')"),
        Query(
            "two words",
            "SELECT count() FROM logs WHERE hasToken(message, '{thing}') AND hasToken(message, 'warehouse')",
        ),
        Query("substring", "SELECT count() FROM logs WHERE message LIKE '%{phrase}%'"),
        Query("substring, any case", "SELECT count() FROM logs WHERE message ILIKE '%{word}%'"),
        Query("regular expression", "SELECT count() FROM logs WHERE match(message, '/{thing}/[0-9]+7 ')"),
    ],
    "aggregate": [
        Query(
            "volume over time",
            "SELECT toStartOfInterval(ts, INTERVAL 10 MINUTE) AS slot, level, count() FROM logs "
            "WHERE ts < '{time}' GROUP BY slot, level ORDER BY slot, level",
        ),
        Query(
            "errors by host",
            "SELECT host, count() AS n FROM logs WHERE level = 'error' AND ts < '{time}' "
            "GROUP BY host ORDER BY n DESC, host LIMIT 10",
        ),
        Query(
            "latency by service",
            "SELECT service, avg(latency_ms), max(latency_ms) FROM logs WHERE ts < '{time}' "
            "GROUP BY service ORDER BY service",
        ),
        Query(
            "heaviest customers",
            "SELECT customer, sum(bytes) AS total FROM logs WHERE service = '{service}' "
            "GROUP BY customer ORDER BY total DESC, customer LIMIT 10",
        ),
        Query("count since a time", "SELECT count() FROM logs WHERE ts >= '{time}'"),
    ],
    "many values": [
        Query(
            "distinct customers",
            "SELECT service, uniqExact(customer) FROM logs WHERE ts < '{time}' GROUP BY service ORDER BY service",
        ),
        Query(
            "p99 by service",
            "SELECT service, quantileExact(0.99)(latency_ms) FROM logs WHERE ts < '{time}' "
            "GROUP BY service ORDER BY service",
        ),
        Query(
            "each host's last line",
            "SELECT host, argMax(message, ts) FROM logs WHERE ts < '{time}' GROUP BY host ORDER BY host",
        ),
        Query(
            "commonest messages",
            "SELECT message, count() AS n FROM logs WHERE service = '{service}' "
            "GROUP BY message ORDER BY n DESC, message LIMIT 10",
        ),
    ],
    "join": [
        Query(
            "errors by plan",
            "SELECT plan, count() FROM logs JOIN customers ON customer = id "
            "WHERE level = 'error' AND ts < '{time}' GROUP BY plan ORDER BY plan",
        ),
        Query(
            "a few customers",
            "SELECT service, sum(bytes) FROM customers JOIN logs ON customer = id "
            "WHERE plan = 'enterprise' AND ts < '{time}' GROUP BY service ORDER BY service",
        ),
        Query(
            "three tables",
            "SELECT name, avg(latency_ms) FROM logs JOIN customers ON customer = id JOIN countries ON country = code "
            "WHERE region = {region} AND service = '{service}' GROUP BY name ORDER BY name",
        ),
        Query(
            "requests with a word",
            "SELECT service, count() FROM logs "
            "WHERE request_id IN (SELECT request_id FROM logs WHERE hasToken(message, '{word}')) "
            "GROUP BY service ORDER BY service",
        ),
    ],
}


def draw_values(rng: random.Random, request_ids: list[str]) -> dict[str, object]:
    time = END - timedelta(seconds=rng.randrange(12 * 3600))
    return {
        "time": f"{time:%Y-%m-%d %H:%M:%S}",
        "service": rng.choice(["gateway", "catalog", "search", "checkout", "payments", "shipping"]),
        "word": rng.choice(["refused", "deadlock", "locked", "timeout", "declined", "bounced", "unavailable"]),
        "phrase": rng.choice(["timed out", "no total", "mailbox full", "out of memory", "slow query", "TLS hand"]),
        "thing": rng.choice(["birch", "cedar", "harbour", "meadow", "river", "walnut"]),
        "request": rng.choice(request_ids),
        "customer": rng.randrange(1_000, 100_000),
        "subnet": f"10.{rng.randrange(4)}.{rng.randrange(64)}.",
        "region": rng.randrange(12),
        "order": rng.randrange(1_000_000, 1_400_000),
    }
