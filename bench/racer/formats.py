"""Races Grainlog against ClickHouse at loading and exporting the same logs in each format."""

import statistics
import time
from pathlib import Path

from .clickhouse import ClickHouse, run_clickhouse
from .command import option_parser, prepare
from .engine import RaceError
from .grainlog import Grainlog
from .race import print_heading, print_row
from .workload import KEY, TABLE

FORMATS = ["JSONEachRow", "CSV", "TabSeparated", "RowBinary", "Native", "ArrowStream", "Parquet"]
EXPORT = "SELECT * FROM logs"
EXPORT_RUNS = 3
CHECK = "SELECT count(), sum(bytes), max(ts), sum(length(message)), uniqExact(host) FROM logs"


def race_export(ours: Grainlog, theirs: ClickHouse, name: str, file: Path) -> None:
    """Each ends with the whole export in memory. Leaves ClickHouse's in `file`."""

    def seconds(engine: Grainlog | ClickHouse) -> float:
        start = time.perf_counter()
        engine.export(EXPORT, name)
        return time.perf_counter() - start

    turns = [(seconds(ours), seconds(theirs)) for _ in range(EXPORT_RUNS)]
    print_row(name, statistics.median(turn[0] for turn in turns), statistics.median(turn[1] for turn in turns))
    file.write_bytes(theirs.export(EXPORT, name))


def race_load(ours: Grainlog, theirs: ClickHouse, name: str, file: Path) -> None:
    seconds = []
    for engine in (ours, theirs):
        engine.query("DROP TABLE IF EXISTS logs")
        engine.query(TABLE.format(key=KEY))
        start = time.perf_counter()
        engine.insert(file, name)
        # ClickHouse's INSERT writes parts, so Grainlog's time covers that too.
        if engine is ours:
            engine.query("SYSTEM FLUSH TABLE logs")
        seconds.append(time.perf_counter() - start)
    if ours.query(CHECK) != theirs.query(CHECK):
        raise RaceError(f"The engines hold different rows after loading {name}")
    print_row(name, *seconds)


def main() -> None:
    options = option_parser("bench/formats", __doc__, rows=1_000_000).parse_args()
    with prepare(options) as (ours, files, folder), run_clickhouse(folder / "clickhouse") as theirs:
        for engine in (ours, theirs):
            engine.query(TABLE.format(key=KEY))
            engine.load(files)
            engine.query("OPTIMIZE TABLE logs FINAL")
        print_heading("export, s")
        for name in FORMATS:
            race_export(ours, theirs, name, folder / name)
        print_heading("load, s")
        for name in FORMATS:
            race_load(ours, theirs, name, folder / name)


if __name__ == "__main__":
    main()
