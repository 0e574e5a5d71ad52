"""Races Grainlog against ClickHouse on Grafana's queries of the OpenTelemetry exporter's table."""

import argparse
import random
import statistics
import time
from collections.abc import Callable

from .clickhouse import run_clickhouse
from .command import option_parser, prepare
from .engine import Engine, LogFiles
from .exporter import COLUMNS, LAYOUTS, Layout
from .measure import time_queries
from .race import print_heading, print_row
from .workload import END, draw_values

STAGING = """
CREATE TABLE logs (
    ts DateTime64(9, 'UTC'), service String, host String, level String, status UInt16, latency_ms Float64,
    bytes UInt64, customer UInt32, request_id String, message String
) ENGINE = MergeTree ORDER BY ts
"""

# The generated logs as the exporter would hold them, in the order of its columns.
EXPORTED = """
SELECT ts, concat(request_id, lower(hex(cityHash64(request_id)))), lower(hex(cityHash64(request_id, service))), 1,
    upper(level), multiIf(level = 'error', 17, level = 'warn', 13, level = 'info', 9, 5), service, message, '',
    map('service.name', service, 'k8s.cluster.name', 'shop', 'k8s.namespace.name', 'production',
        'k8s.deployment.name', service, 'k8s.pod.name', host),
    '', concat('shop.', service), '1.4.0', map(),
    map('http.response.status_code', toString(status), 'http.response.body.size', toString(bytes),
        'customer.id', toString(customer))
FROM logs
"""

HOUR = 3600

# Each is a name, the length of the time range, and a filter with `{name}` for the values that `draw_values` gives.
PANELS = [
    ("an hour", HOUR, ""),
    ("12 hours", 12 * HOUR, ""),
    ("a service", 6 * HOUR, "ServiceName = '{service}'"),
    ("errors", 6 * HOUR, "SeverityText = 'ERROR'"),
    ("text", 6 * HOUR, "Body LIKE '%{phrase}%'"),
    ("text, any case", 6 * HOUR, "lower(Body) LIKE '%{word}%'"),
    ("a pod", 6 * HOUR, "ResourceAttributes['k8s.pod.name'] = '{service}-3'"),
    ("an attribute", 12 * HOUR, "LogAttributes['customer.id'] = '{customer}'"),
]


def export(engine: Engine, layout: Layout, rows: int) -> tuple[float, float]:
    """Fills the layout's table. Gives the seconds until it is merged, and its bytes for each row."""
    engine.query(layout.create())
    start = time.perf_counter()
    engine.query(f"INSERT INTO {layout.table} ({', '.join(COLUMNS)}) {EXPORTED}")
    engine.query(f"OPTIMIZE TABLE {layout.table} FINAL")
    seconds = time.perf_counter() - start
    disk = engine.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE database = 'otel' AND active")
    return seconds, int(disk) / rows


def race_panels(options: argparse.Namespace, query: Callable[[int, int, str], str], *engines: Engine) -> list[float]:
    rng = random.Random(options.seed)
    ratios = []
    for name, length, condition in PANELS:
        ends = (int(END.timestamp()) - rng.randrange(12 * HOUR) for _ in range(options.runs + 1))
        statements = [query(end - length, end, condition.format(**draw_values(rng, [""]))) for end in ends]
        timing = time_queries(engines[0], engines[1], statements)
        print_row(name, timing.our_seconds * 1000, timing.their_seconds * 1000)
        ratios.append(timing.ratio)
    return ratios


def race(options: argparse.Namespace, files: LogFiles, ours: Engine, theirs: Engine) -> None:
    print(f"{options.rows:,} rows, against ClickHouse {theirs.query('SELECT version()').decode().strip()}")
    for engine in (theirs, ours):
        engine.query("CREATE DATABASE otel")
        engine.query(STAGING)
        engine.load(files)
        engine.query("OPTIMIZE TABLE logs FINAL")
    for name in options.layout or LAYOUTS:
        layout = LAYOUTS[name]
        their_load, our_load = (export(engine, layout, options.rows) for engine in (theirs, ours))
        print_heading(f"the {name} layout")
        print_row("filled and merged, s", our_load[0], their_load[0])
        print_row("disk, bytes a row", our_load[1], their_load[1])
        ratios = []
        for kind, query in (("list", layout.list_query), ("volume", layout.volume_query)):
            print_heading(f"{kind}, median ms")
            ratios += race_panels(options, query, ours, theirs)
        print(f"{'geometric mean of both':52}{statistics.geometric_mean(ratios):9.1f}x")
        for engine in (theirs, ours):
            engine.query(f"DROP TABLE {layout.table} SYNC")


def main() -> None:
    parser = option_parser("bench/grafana", __doc__, rows=10_000_000)
    parser.add_argument("--layout", choices=LAYOUTS, action="append", help="one of the exporter's tables (both)")
    options = parser.parse_args()
    with prepare(options) as (ours, files, folder), run_clickhouse(folder / "clickhouse") as theirs:
        race(options, files, ours, theirs)


if __name__ == "__main__":
    main()
