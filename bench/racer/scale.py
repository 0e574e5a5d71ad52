"""Streams a hundredth, a tenth and all of the rows into Grainlog, and shows what grows with the table."""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from .command import option_parser, programs, reporting_failures, stream_logs
from .engine import peak_memory_bytes
from .grainlog import Grainlog, run_grainlog
from .workload import FAMILIES, draw_values

MIB = 2**20


def measure(options: argparse.Namespace, binary: Path, generator: Path, rows: int, data: Path) -> dict[str, float]:
    figures = {}
    with run_grainlog(binary, data) as server:
        figures["load and merge, s"] = stream_logs(server, generator, rows, options.seed)
        figures["peak memory of the load, MiB"] = peak_memory_bytes(server) / MIB
    parts = list(data.rglob("*.part"))
    figures["parts, MiB"] = sum(part.stat().st_size for part in parts) / MIB

    start = time.perf_counter()
    with run_grainlog(binary, data) as server:
        figures["start, ms"] = (time.perf_counter() - start) * 1000
        figures["parts' pages mapped by the start, MiB"] = mapped_part_bytes(server) / MIB
        rng = random.Random(options.seed)
        for query in FAMILIES["top-K"]:
            statements = [query.template.format(**draw_values(rng, [""])) for _ in range(options.runs + 1)]
            figures[f"{query.name}, ms"] = statistics.median([seconds(server, sql) for sql in statements][1:]) * 1000
        figures["peak memory of the queries, MiB"] = peak_memory_bytes(server) / MIB
    return figures


def seconds(server: Grainlog, sql: str) -> float:
    start = time.perf_counter()
    server.query(sql)
    return time.perf_counter() - start


def mapped_part_bytes(server: Grainlog) -> int:
    """Parts are read only through their mappings, so this is at least what has been read of them."""
    total, is_part = 0, False
    for line in Path(f"/proc/{server.process_id}/smaps").read_text().splitlines():
        name, value, *_ = line.split()
        if not name.endswith(":"):
            is_part = line.endswith(".part")
        elif is_part and name == "Rss:":
            total += int(value) * 1024
    return total


def main() -> None:
    options = option_parser("bench/scale", __doc__, rows=100_000_000).parse_args()
    sizes = [max(1, options.rows // share) for share in (100, 10, 1)]
    columns = []
    with reporting_failures():
        binary, generator = programs(options)
        for rows in sizes:
            with tempfile.TemporaryDirectory(prefix="grainlog-bench-") as data:
                columns.append(measure(options, binary, generator, rows, Path(data)))
    print("| rows |", " | ".join(f"{rows:,}" for rows in sizes), "|")
    print("| --- | ---: | ---: | ---: |")
    for label in columns[0]:
        print(f"| {label} |", " | ".join(f"{figures[label]:.1f}" for figures in columns), "|")


if __name__ == "__main__":
    main()
