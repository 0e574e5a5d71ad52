"""Races Grainlog against ClickHouse at loading and exporting the same logs in each format."""

import time
from pathlib import Path

from .clickhouse import ClickHouse, run_clickhouse
from .command import option_parser, prepare
from .engine import RaceError
from .grainlog import Grainlog
from .race import print_heading, print_row
from .workload import KEY, TABLE

FORMATS = ["JSONEachRow", "CSV", "TabSeparated", "RowBinary", "Native", "ArrowStream", "Parquet"]
CHECK = "SELECT count(), sum(bytes), max(ts), sum(length(message)), uniqExact(host) FROM logs"


def race_export(ours: Grainlog, theirs: ClickHouse, name: str, file: Path) -> None:
    """Leaves ClickHouse's export in `file`."""
    start = time.perf_counter()
    exported = theirs.export("SELECT * FROM logs", name)
    between = time.perf_counter()
    ours.query(f"SELECT * FROM logs FORMAT {name}")
    print_row(name, time.perf_counter() - between, between - start)
    file.write_bytes(exported)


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
