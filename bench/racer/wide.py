"""Races Grainlog, with no schema, against ClickHouse's JSON type on wide, sparse logs, and checks every answer."""

import argparse
import os
import random
import subprocess
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from .clickhouse import run_clickhouse
from .cold import run_cold
from .command import option_parser, release_build, reporting_failures
from .engine import LogFiles, peak_memory_bytes
from .grainlog import Grainlog, run_grainlog
from .measure import time_load
from .race import print_heading, print_loads, print_row, race_families
from .wide_workload import CLICKHOUSE_TABLE, FAMILIES, LOOKUP, draw_values, for_clickhouse, for_grainlog
from .workload import END

MIB = 2**20
SHIPPERS = 2
BODY_BYTES = 4 * MIB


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


def ship(server: Grainlog, files: LogFiles) -> None:
    turn = threading.Lock()
    with files.json_lines.open("rb") as lines, ThreadPoolExecutor(SHIPPERS) as shippers:

        def next_body() -> bytes:
            with turn:
                return lines.read(BODY_BYTES) + lines.readline()

        def send_bodies() -> None:
            with closing(server.reconnect()) as connection:
                while body := next_body():
                    connection.ingest(body)

        for shipper in [shippers.submit(send_bodies) for _ in range(SHIPPERS)]:
            shipper.result()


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
    options = option_parser("bench/wide", __doc__, rows=2_000_000).parse_args()
    with reporting_failures(), tempfile.TemporaryDirectory(prefix="grainlog-bench-") as scratch:
        binary = options.binary or release_build("--package", "grainlog")
        generator = options.generator or release_build("--package", "grainlog-sample", "--example", "write_wide_logs")
        folder = Path(scratch)
        files = LogFiles(Path(os.devnull), folder / "logs.jsonl")
        with files.json_lines.open("wb") as file:
            arguments = [generator.resolve(), options.rows, options.seed, int(END.timestamp())]
            subprocess.run([str(argument) for argument in arguments], stdout=file, check=True)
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
