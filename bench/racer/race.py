"""Races Grainlog against ClickHouse on generated logs, and checks every answer."""

import argparse
import functools
import itertools
import random
import statistics
from collections.abc import Callable
from pathlib import Path

from .clickhouse import ClickHouse, run_clickhouse
from .cold import run_cold
from .command import logs_to_load, option_parser
from .engine import Engine, LogFiles, peak_memory_bytes
from .grainlog import Grainlog, run_grainlog
from .measure import Load, count_queries_a_second, time_load, time_queries, time_queries_during_load
from .workload import DIMENSIONS, FAMILIES, KEY, TABLE, Query, draw_values

CLIENTS = 16
# Where statements run in a cycle, each query is in it with so many sets of values.
DRAWS = 200

Draw = Callable[[], dict[str, object]]


def print_row(label: str, ours: float, theirs: float) -> None:
    print(f"{label:28}{ours:12.2f}{theirs:12.2f}{theirs / ours:9.1f}x", flush=True)


def print_heading(label: str) -> None:
    print(f"\n{label:28}{'Grainlog':>12}{'ClickHouse':>12}{'ratio':>10}")


def print_loads(ours: Load, theirs: Load, rows: int) -> None:
    print_heading("load")
    print_row("visible, s", ours.visible_seconds, theirs.visible_seconds)
    print_row("merged, s", ours.merged_seconds, theirs.merged_seconds)
    print_row("disk, bytes a row", ours.disk_bytes / rows, theirs.disk_bytes / rows)


def print_mean(ratios: list[float]) -> None:
    print(f"{'geometric mean':52}{statistics.geometric_mean(ratios):9.1f}x")


def race_families(families: dict[str, list[Query]], draw: Draw, runs: int, ours: Engine, theirs: Engine) -> None:
    for family, queries in families.items():
        print_heading(f"{family}, median ms")
        ratios = []
        for query in queries:
            timing = time_queries(ours, theirs, [query.template.format(**draw()) for _ in range(runs + 1)])
            print_row(query.name, timing.our_seconds * 1000, timing.their_seconds * 1000)
            ratios.append(timing.ratio)
        print_mean(ratios)


def race_load(options: argparse.Namespace, files: LogFiles, ours: Engine, theirs: Engine) -> None:
    version = theirs.query("SELECT version()").decode().strip()
    print(f"{options.rows:,} rows, sorted by ({options.key}), against ClickHouse {version}")
    table = TABLE.format(key=options.key)
    their_load, our_load = (time_load(engine, table, files, options.rows) for engine in (theirs, ours))
    print_loads(our_load, their_load, options.rows)
    for statement in DIMENSIONS:
        theirs.query(statement)
        ours.query(statement)


def race_clients(draw: Draw, ours: Grainlog, theirs: ClickHouse) -> None:
    print_heading(f"{CLIENTS} clients, queries a second")
    for family in ("top-K", "search", "aggregate"):
        statements = [query.template.format(**draw()) for _ in range(DRAWS) for query in FAMILIES[family]]
        their_rate = count_queries_a_second(theirs.reconnect, statements, CLIENTS)
        our_rate = count_queries_a_second(ours.reconnect, statements, CLIENTS)
        print(f"{family:28}{our_rate:12.1f}{their_rate:12.1f}{our_rate / their_rate:9.1f}x", flush=True)


def race_cold(draw: Draw, binary: Path, folder: Path) -> None:
    print_heading("first query from disk, ms")
    ratios = []
    for query in (*FAMILIES["top-K"], *FAMILIES["search"][:4], FAMILIES["aggregate"][0]):
        if not (cold := run_cold(binary, folder, query.template.format(**draw()))):
            return
        print_row(query.name, cold[0].seconds * 1000, cold[1].seconds * 1000)
        ratios.append(cold[1].seconds / cold[0].seconds)
    print_mean(ratios)


def race_during_load(draw: Draw, files: LogFiles, ours: Engine, theirs: Engine) -> None:
    statements = [query.template.format(**draw()) for _ in range(DRAWS) for query in FAMILIES["top-K"]]

    def percentiles(engine: Engine) -> list[float]:
        times = time_queries_during_load(engine, files, itertools.cycle(statements))
        return statistics.quantiles(times, n=100, method="inclusive")

    print_heading("top-K during a load, ms")
    their_times = percentiles(theirs)
    theirs.query("SYSTEM STOP MERGES")  # They would go on through Grainlog's turn.
    our_times = percentiles(ours)
    for percent in (50, 99):
        print_row(f"p{percent}", our_times[percent - 1] * 1000, their_times[percent - 1] * 1000)


def main() -> None:
    parser = option_parser("bench/race", __doc__, rows=10_000_000)
    parser.add_argument("--key", default=KEY, help="the table's ORDER BY (%(default)s)")
    options = parser.parse_args()
    with logs_to_load(options) as (binary, files, folder):
        with run_grainlog(binary, folder / "grainlog") as ours, run_clickhouse(folder / "clickhouse") as theirs:
            race_load(options, files, ours, theirs)
            request_ids = theirs.query("SELECT request_id FROM logs ORDER BY request_id LIMIT 1000").decode().split()
            draw = functools.partial(draw_values, random.Random(options.seed), request_ids)
            race_families(FAMILIES, draw, options.runs, ours, theirs)
            print_heading("load and queries")
            print_row("peak memory, MiB", peak_memory_bytes(ours) / 2**20, peak_memory_bytes(theirs) / 2**20)
            race_clients(draw, ours, theirs)
        race_cold(draw, binary, folder)
        with run_grainlog(binary, folder / "grainlog") as ours, run_clickhouse(folder / "clickhouse") as theirs:
            race_during_load(draw, files, ours, theirs)


if __name__ == "__main__":
    main()
