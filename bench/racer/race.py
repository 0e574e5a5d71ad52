"""Races Grainlog against ClickHouse on generated logs, and checks every answer."""

import argparse
import itertools
import random
import statistics
from collections.abc import Callable

from .clickhouse import run_clickhouse
from .command import option_parser, prepare
from .engine import Engine, LogFiles, peak_memory_bytes
from .measure import Load, time_load, time_queries, time_queries_during_load
from .workload import DIMENSIONS, FAMILIES, KEY, TABLE, Query, draw_values


def print_row(label: str, ours: float, theirs: float) -> None:
    print(f"{label:28}{ours:12.2f}{theirs:12.2f}{theirs / ours:9.1f}x", flush=True)


def print_heading(label: str) -> None:
    print(f"\n{label:28}{'Grainlog':>12}{'ClickHouse':>12}{'ratio':>10}")


def print_loads(ours: Load, theirs: Load, rows: int) -> None:
    print_heading("load")
    print_row("visible, s", ours.visible_seconds, theirs.visible_seconds)
    print_row("merged, s", ours.merged_seconds, theirs.merged_seconds)
    print_row("disk, bytes a row", ours.disk_bytes / rows, theirs.disk_bytes / rows)


def race_families(
    families: dict[str, list[Query]], draw: Callable[[], dict[str, object]], runs: int, ours: Engine, theirs: Engine
) -> None:
    for family, queries in families.items():
        print_heading(f"{family}, median ms")
        ratios = []
        for query in queries:
            timing = time_queries(ours, theirs, [query.template.format(**draw()) for _ in range(runs + 1)])
            print_row(query.name, timing.our_seconds * 1000, timing.their_seconds * 1000)
            ratios.append(timing.ratio)
        print(f"{'geometric mean':52}{statistics.geometric_mean(ratios):9.1f}x")


def race(options: argparse.Namespace, files: LogFiles, ours: Engine, theirs: Engine) -> None:
    version = theirs.query("SELECT version()").decode().strip()
    print(f"{options.rows:,} rows, sorted by ({options.key}), against ClickHouse {version}")
    table = TABLE.format(key=options.key)
    their_load, our_load = (time_load(engine, table, files, options.rows) for engine in (theirs, ours))
    print_loads(our_load, their_load, options.rows)

    for statement in DIMENSIONS:
        theirs.query(statement)
        ours.query(statement)
    rng = random.Random(options.seed)
    request_ids = theirs.query("SELECT request_id FROM logs ORDER BY request_id LIMIT 1000").decode().split()
    race_families(FAMILIES, lambda: draw_values(rng, request_ids), options.runs, ours, theirs)

    def percentiles(engine: Engine) -> list[float]:
        rng = random.Random(options.seed)
        statements = (
            query.template.format(**draw_values(rng, request_ids)) for query in itertools.cycle(FAMILIES["top-K"])
        )
        return statistics.quantiles(time_queries_during_load(engine, files, statements), n=100, method="inclusive")

    print_heading("top-K during a load, ms")
    their_times = percentiles(theirs)
    theirs.query("SYSTEM STOP MERGES")  # They would go on through Grainlog's turn.
    our_times = percentiles(ours)
    for percent in (50, 99):
        print_row(f"p{percent}", our_times[percent - 1] * 1000, their_times[percent - 1] * 1000)

    print_heading("whole race")
    print_row("peak memory, MiB", peak_memory_bytes(ours) / 2**20, peak_memory_bytes(theirs) / 2**20)


def main() -> None:
    parser = option_parser("bench/race", __doc__, rows=10_000_000)
    parser.add_argument("--key", default=KEY, help="the table's ORDER BY (%(default)s)")
    options = parser.parse_args()
    with prepare(options) as (ours, files, folder), run_clickhouse(folder / "clickhouse") as theirs:
        race(options, files, ours, theirs)


if __name__ == "__main__":
    main()
