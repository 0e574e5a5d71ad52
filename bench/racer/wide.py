"""Races Grainlog, with no schema, against ClickHouse's JSON type on wide, sparse logs, and checks every answer."""

import argparse
import random
from collections.abc import Callable
from dataclasses import dataclass

from .clickhouse import run_clickhouse
from .cold import run_cold
from .command import option_parser
from .engine import LogFiles, peak_memory_bytes
from .grainlog import run_grainlog
from .measure import time_load
from .race import print_heading, print_loads, print_row, race_families
from .wide_logs import ROWS, ship, wide_logs_to_load
from .wide_workload import CLICKHOUSE_TABLE, FAMILIES, LOOKUP, draw_values, for_clickhouse, for_grainlog

MIB = 2**20


@dataclass
class Contestant:
    """An engine that takes the workload's queries, and the JSON file."""

    name: str
    process_id: int
    run: Callable[[str], bytes]
    spell: Callable[[str], str]
    take: Callable[[LogFiles], None]

    def query(self, sql: str) -> bytes:
        return self.run(self.spell(sql))

    def load(self, files: LogFiles) -> None:
        self.take(files)


def race(options: argparse.Namespace, files: LogFiles, ours: Contestant, theirs: Contestant) -> str:
    """Returns a query for one request."""
    version, size = theirs.query("SELECT version()").decode().strip(), files.json_lines.stat().st_size
    print(f"{options.rows:,} rows of {size / options.rows:.0f} bytes, against ClickHouse {version}")
    their_load = time_load(theirs, CLICKHOUSE_TABLE, files, options.rows)
    print_loads(time_load(ours, None, files, options.rows), their_load, options.rows)
    print_row("peak memory, MiB", peak_memory_bytes(ours) / MIB, peak_memory_bytes(theirs) / MIB)

    rng = random.Random(options.seed)
    request_ids = theirs.query("SELECT String(ctx.request.id) AS id FROM logs ORDER BY id LIMIT 1000").decode().split()
    race_families(FAMILIES, lambda: draw_values(rng, request_ids), options.runs, ours, theirs)
    print_heading("whole race")
    print_row("peak memory, MiB", peak_memory_bytes(ours) / MIB, peak_memory_bytes(theirs) / MIB)
    return LOOKUP.template.format(**draw_values(rng, request_ids))


def main() -> None:
    options = option_parser("bench/wide", __doc__, rows=ROWS).parse_args()
    with wide_logs_to_load(options) as (binary, files, folder):
        with run_grainlog(binary, folder / "grainlog") as server, run_clickhouse(folder / "clickhouse") as peer:
            ours = Contestant(
                server.name, server.process_id, server.query, for_grainlog, lambda sent: ship(server, sent)
            )
            theirs = Contestant(peer.name, peer.process_id, peer.query, for_clickhouse, peer.load)
            lookup = race(options, files, ours, theirs)
        if cold := run_cold(binary, folder, lookup, (for_grainlog, for_clickhouse)):
            print_row("one cold lookup, MiB read", cold[0].read_bytes / MIB, cold[1].read_bytes / MIB)


if __name__ == "__main__":
    main()
