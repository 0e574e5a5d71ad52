"""Races Grainlog against ClickHouse on the nine shapes of query in TextBench, over a text index that folds case."""

import argparse
import random
import statistics
from datetime import timedelta

from .clickhouse import run_clickhouse
from .command import option_parser, prepare
from .engine import Engine, LogFiles
from .exporter import COLUMNS
from .grafana import EXPORTED, STAGING
from .measure import time_queries
from .race import print_heading, print_row
from .workload import END, Query, draw_values

ELEMENTS = [
    *(f"{name} {'DateTime' if name == 'Timestamp' else kind} CODEC(ZSTD(1))" for name, kind in COLUMNS.items()),
    "INDEX by_word Body TYPE text(tokenizer = 'splitByNonAlpha', preprocessor = lower(Body))",
]
TABLE = f"CREATE TABLE otel_logs ({', '.join(ELEMENTS)}) ENGINE = MergeTree PRIMARY KEY (ServiceName, Timestamp)"

# Many rows share a second, so the order goes on until it settles every column that is shown.
ROWS = (
    "SELECT Timestamp, ServiceName, SeverityText, Body FROM otel_logs WHERE {} "
    "ORDER BY Timestamp DESC, ServiceName, SeverityText, Body LIMIT 100"
)
COUNT = "SELECT count() FROM otel_logs WHERE {}"
BY_SERVICE = (
    "SELECT ServiceName, count() AS n FROM otel_logs WHERE {} GROUP BY ServiceName ORDER BY n DESC, ServiceName"
)
BY_HOUR = "SELECT toStartOfHour(Timestamp) AS hour, count() FROM otel_logs WHERE {} GROUP BY hour ORDER BY hour"

HALF_HOUR = "ServiceName = '{service}' AND Timestamp >= '{start}' AND Timestamp < '{end}'"
BOTH = "hasAllTokens(Body, {pair})"

QUERIES = [
    Query("rows with two words", ROWS.format(f"{HALF_HOUR} AND {BOTH}")),
    Query(
        "rows by a mixed condition",
        ROWS.format(f"{HALF_HOUR} AND ({BOTH} OR hasToken(Body, '{{word}}')) AND SeverityNumber >= 13"),
    ),
    Query("rows with any of five", ROWS.format("hasAnyTokens(Body, {five})")),
    Query("count of a word", COUNT.format("hasToken(Body, '{word}')")),
    Query("count of any of five", COUNT.format("hasAnyTokens(Body, {five})")),
    Query("any of three, by service", BY_SERVICE.format("hasAnyTokens(Body, {three})")),
    Query("two words, by service", BY_SERVICE.format(BOTH)),
    Query("a service's word, by hour", BY_HOUR.format("ServiceName = '{service}' AND hasToken(Body, '{own_word}')")),
    Query("two words, by hour", BY_HOUR.format(BOTH)),
]

# Each service, a word that it often writes, and two that it writes together when things go wrong.
SUBJECTS = [
    ("gateway", "answered", ["connection", "refused"]),
    ("checkout", "order", ["failed", "order"]),
    ("payments", "customer", ["card", "declined"]),
    ("catalog", "product", ["slow", "query"]),
]
TROUBLE = ["error", "exception", "failed", "timeout", "refused", "locked", "declined", "unavailable", "slow", "retry"]


def draw(rng: random.Random) -> dict[str, object]:
    service, own_word, pair = rng.choice(SUBJECTS)
    end = END - timedelta(seconds=rng.randrange(12 * 3600))
    return draw_values(rng, [""]) | {
        "service": service,
        "own_word": own_word,
        "pair": pair,
        "five": rng.sample(TROUBLE, 5),
        "three": rng.sample(TROUBLE, 3),
        "start": f"{end - timedelta(minutes=30):%Y-%m-%d %H:%M:%S}",
        "end": f"{end:%Y-%m-%d %H:%M:%S}",
    }


def race(options: argparse.Namespace, files: LogFiles, ours: Engine, theirs: Engine) -> None:
    print(f"{options.rows:,} rows, against ClickHouse {theirs.query('SELECT version()').decode().strip()}")
    for engine in (theirs, ours):
        engine.query(STAGING)
        engine.load(files)
        for statement in (
            TABLE,
            f"INSERT INTO otel_logs {EXPORTED}",
            "DROP TABLE logs SYNC",
            "OPTIMIZE TABLE otel_logs FINAL",
        ):
            engine.query(statement)
    print_heading("median ms")
    rng, ratios = random.Random(options.seed), []
    for query in QUERIES:
        timing = time_queries(ours, theirs, (query.template.format(**draw(rng)) for _ in range(options.runs + 1)))
        print_row(query.name, timing.our_seconds * 1000, timing.their_seconds * 1000)
        ratios.append(timing.ratio)
    print(f"{'geometric mean':52}{statistics.geometric_mean(ratios):9.1f}x")


def main() -> None:
    options = option_parser("bench/text", __doc__, rows=10_000_000).parse_args()
    with prepare(options) as (ours, files, folder), run_clickhouse(folder / "clickhouse") as theirs:
        race(options, files, ours, theirs)


if __name__ == "__main__":
    main()
