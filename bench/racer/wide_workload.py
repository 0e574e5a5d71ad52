"""Questions about the wide logs of `bench/sample/src/wide.rs`, and how each engine spells a key."""

import random
import re
from datetime import timedelta

from .workload import END, Query

# ClickHouse gives this many of the commonest paths files of their own, in every part. The other paths share a few.
CLICKHOUSE_TABLE = """
CREATE TABLE logs (
    ts DateTime64(9, 'UTC'),
    service LowCardinality(String),
    level LowCardinality(String),
    message String,
    ctx JSON(max_dynamic_paths = 128),
    INDEX by_word message TYPE text(tokenizer = 'splitByNonAlpha')
) ENGINE = MergeTree PARTITION BY toYYYYMMDD(ts) ORDER BY ts
"""

# In a query, `Type(ctx.a.b)` is a key whose values all have that type, and `Drifting(ctx.a.b)` one whose numbers come
# in several forms. Grainlog needs neither.
KEY = re.compile(r"\b(String|Int64|Float64|Drifting)\((ctx\.[\w.]+)\)")
IS_ERROR = "level = 'error'"

LOOKUP = Query("one request", "SELECT ts, message FROM logs WHERE String(ctx.request.id) = '{request}' ORDER BY ts")

FAMILIES = {
    "top-K": [
        Query(
            "latest errors",
            f"SELECT ts, String(ctx.host.name), message FROM logs WHERE {IS_ERROR} AND ts < '{{time}}' "
            "ORDER BY ts DESC LIMIT 50",
        ),
        Query(
            "one host",
            "SELECT ts, String(ctx.release.commit), message FROM logs WHERE String(ctx.host.name) = '{service}-{host}' "
            "AND ts < '{time}' ORDER BY ts DESC LIMIT 50",
        ),
        Query(
            "a feature's key",
            "SELECT ts, message FROM logs WHERE Float64(ctx.{service}.feature_{feature}.cost) > 400 "
            "ORDER BY ts DESC LIMIT 50",
        ),
        Query(
            "a merchant's key",
            "SELECT ts, Int64(ctx.merchant.m{merchant}.field_1) AS value FROM logs WHERE value IS NOT NULL "
            "ORDER BY ts DESC LIMIT 20",
        ),
        Query(
            "slowest",
            "SELECT Drifting(ctx.request.took_ms) AS took, ts, service FROM logs WHERE ts < '{time}' "
            "ORDER BY took DESC, ts LIMIT 20",
        ),
    ],
    "search": [
        LOOKUP,
        Query(
            "one customer", "SELECT ts, message FROM logs WHERE Int64(ctx.request.customer) = {customer} ORDER BY ts"
        ),
        Query(
            "a word in a zone",
            "SELECT count() FROM logs WHERE hasToken(message, '{word}') AND String(ctx.host.zone) = 'south-a'",
        ),
    ],
    "aggregate": [
        Query(
            "errors by release",
            f"SELECT String(ctx.release.number) AS release, countIf({IS_ERROR}) FROM logs WHERE ts < '{{time}}' "
            "GROUP BY release ORDER BY release",
        ),
        Query(
            "drifting numbers by service",
            "SELECT service, avg(Drifting(ctx.request.took_ms)), sum(Int64(ctx.request.bytes)) FROM logs "
            "WHERE ts < '{time}' GROUP BY service ORDER BY service",
        ),
        Query(
            "a feature's arms",
            "SELECT String(ctx.{service}.feature_{feature}.arm) AS arm, count() FROM logs WHERE arm IS NOT NULL "
            "GROUP BY arm ORDER BY arm",
        ),
    ],
}


def for_grainlog(sql: str) -> str:
    return KEY.sub(r"`\2`", sql)


def for_clickhouse(sql: str) -> str:
    def spell(key: re.Match[str]) -> str:
        return f"accurateCastOrNull({key[2]}, 'Float64')" if key[1] == "Drifting" else f"{key[2]}.:{key[1]}"

    return KEY.sub(spell, sql).replace(IS_ERROR, "level IN ('error', '50')")


def draw_values(rng: random.Random, request_ids: list[str]) -> dict[str, object]:
    time = END - timedelta(seconds=rng.randrange(12 * 3600))
    return {
        "time": f"{time:%Y-%m-%d %H:%M:%S}",
        "service": rng.choice(["gateway", "auth", "catalog", "search"]),
        "host": rng.randint(1, 12),
        "feature": rng.randrange(5, 24),
        "merchant": rng.randrange(50),
        "word": rng.choice(["refused", "deadlock", "timeout", "declined"]),
        "request": rng.choice(request_ids),
        "customer": rng.randrange(1_000, 100_000),
    }
