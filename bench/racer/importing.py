"""Times `grainlog import` against ClickHouse's JSONEachRow on one file, and takes its memory at two sizes of input."""

import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .command import generate, option_parser, programs, reporting_failures
from .engine import LogFiles, RaceError
from .workload import KEY, TABLE

CHECK = "SELECT count(), sum(bytes), max(ts), sum(length(message)) FROM logs"
DECLARED = TABLE.format(key=KEY)
# Linux counts in KiB, and macOS in bytes.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Run:
    seconds: float
    answer: bytes
    peak_bytes: int = 0


def run_grainlog(binary: Path, files: LogFiles, data: Path, table: str | None) -> Run:
    def query(sql: str) -> bytes:
        return subprocess.run([binary, "query", "--data", data, sql], stdout=subprocess.PIPE, check=True).stdout

    if table:
        query(table)
    started = time.perf_counter()
    process = subprocess.Popen([binary, "import", files.json_lines, "--data", data], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise RaceError("grainlog import failed")
    run = Run(time.perf_counter() - started, query(CHECK), usage.ru_maxrss * RSS_UNIT)
    shutil.rmtree(data)
    return run


def run_clickhouse(files: LogFiles, data: Path) -> Run:
    """For a process of its own. In this one, its memory would count towards the peak of every child."""
    from . import clickhouse

    with clickhouse.run_clickhouse(data) as engine:
        engine.query(DECLARED)
        started = time.perf_counter()
        engine.load(files)
        run = Run(time.perf_counter() - started, engine.query(CHECK))
    shutil.rmtree(data)
    return run


def measure(binary: Path, files: LogFiles, rows: int, runs: int, data: Path) -> None:
    def theirs() -> Run:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(run_clickhouse, files, data).result()

    turns = [
        (theirs(), run_grainlog(binary, files, data, DECLARED), run_grainlog(binary, files, data, None))
        for _ in range(runs)
    ]
    if len(answers := {run.answer for turn in turns for run in turn}) != 1:
        raise RaceError(f"The tables differ: {answers}")
    title = f"{rows:,} rows, {files.json_lines.stat().st_size / 2**20:,.0f} MiB"
    print(f"\n{title:32}{'median s':>10}{'ratio':>8}{'peak MiB':>10}")
    their_runs, *our_runs = zip(*turns, strict=True)
    their_seconds = statistics.median(run.seconds for run in their_runs)
    print(f"{'ClickHouse':32}{their_seconds:10.2f}")
    for label, ours in zip(("Grainlog, the same table", "Grainlog, no schema"), our_runs, strict=True):
        seconds, peak = statistics.median(run.seconds for run in ours), max(run.peak_bytes for run in ours)
        print(f"{label:32}{seconds:10.2f}{their_seconds / seconds:7.1f}x{peak / 2**20:10.0f}", flush=True)


def main() -> None:
    parser = option_parser("bench/import", __doc__, rows=20_000_000)
    parser.set_defaults(runs=3)
    options = parser.parse_args()
    with reporting_failures():
        binary, generator = programs(options)
        for rows in (max(options.rows // 10, 1), options.rows):
            with tempfile.TemporaryDirectory(prefix="grainlog-bench-") as scratch:
                files = generate(generator, rows, options.seed, Path(scratch))
                files.line_protocol.unlink()
                measure(binary.resolve(), files, rows, options.runs, Path(scratch) / "data")


if __name__ == "__main__":
    main()
