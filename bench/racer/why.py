"""Times `grainlog why` and `grainlog patterns`, and checks that a planted incident is found and a quiet time is not."""

import json
import random
import statistics
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from .ablate import print_row
from .engine import RaceError
from .grainlog import Grainlog
from .wide_logs import loaded_server, options_for_either
from .workload import END

# The wide logs have a release each hour, so a quiet time and its baseline lie within one.
QUIET = END - timedelta(hours=4, minutes=10)
INCIDENT = END - timedelta(minutes=10)
PATTERN = "ledger shard <*> is read-only"
HOST = "payments-7"


@dataclass(frozen=True)
class Question:
    name: str
    start: datetime
    length: timedelta
    search: str = ""

    @property
    def arguments(self) -> list[str]:
        return [
            "why",
            self.search,
            f"--from={self.start.isoformat()}",
            f"--to={(self.start + self.length).isoformat()}",
        ]


QUESTIONS = [
    Question("a quiet ten minutes", QUIET, timedelta(minutes=10)),
    Question("the incident's ten minutes", INCIDENT, timedelta(minutes=10)),
    Question("those, with `level:error`", INCIDENT, timedelta(minutes=10), "level:error"),
    Question("its hour", END - timedelta(hours=1), timedelta(hours=1)),
    Question("a fifth of the table, against the rest", END - timedelta(days=0.2), timedelta(days=0.2)),
]


def plant(server: Grainlog, rows: int, is_wide: bool, rng: random.Random) -> None:
    """One host logs a new error, for a twentieth of the ten minutes' rows."""
    lines = []
    for _ in range(rows // (24 * 6 * 20)):
        at, request = INCIDENT + timedelta(seconds=rng.uniform(0, 600)), f"{rng.getrandbits(64):016x}"
        row: dict[str, object] = {"ts": at.isoformat(), "service": "payments", "level": "error"}
        row["message"] = PATTERN.replace("<*>", str(rng.randrange(64)))
        if is_wide:
            row["ctx"] = {"host": {"name": HOST}, "request": {"id": request, "status": 503}}
        else:
            row |= {"host": HOST, "request_id": request, "status": 503, "latency_ms": rng.uniform(1, 50)}
            row |= {"bytes": rng.randrange(5000), "customer": rng.randrange(500_000)}
        lines.append(json.dumps(row) + "\n")
    server.ingest("".join(lines).encode())
    server.query("OPTIMIZE TABLE logs FINAL")


def time_command(binary: Path, server: Grainlog, arguments: list[str], runs: int) -> tuple[list[float], list[str]]:
    """The milliseconds of each run but a first, from the start of the program to its end, and what it found."""
    command, times = [str(binary.resolve()), *arguments, f"--port={server.ports['native']}", "--json"], []
    for _ in range(runs + 1):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        times.append((time.perf_counter() - start) * 1000)
        if done.returncode:
            raise RaceError(done.stdout + done.stderr)
    return times[1:], [line.get("what") or line["pattern"] for line in map(json.loads, done.stdout.splitlines())]


def main() -> None:
    options = options_for_either("bench/why", __doc__)
    with loaded_server(options) as (binary, server):
        plant(server, options.rows, options.wide, random.Random(options.seed))
        print(f"{options.rows:,} rows\n")
        print_row("question", "found", "median, ms", "slowest, ms")
        print_row("---", *["---:"] * 3)
        commands = {question.name: question.arguments for question in QUESTIONS}
        answers = []
        for name, arguments in (commands | {"`patterns`, of the whole table": ["patterns"]}).items():
            times, found = time_command(binary, server, arguments, options.runs)
            print_row(name, str(len(found)), f"{statistics.median(times):.0f}", f"{max(times):.0f}")
            answers.append(found)
        quiet, incident, *_ = answers
        if quiet or PATTERN not in incident or not any(what.endswith(f"={HOST}") for what in incident):
            raise RaceError(f"The quiet time gives {quiet}, and the incident {incident}")


if __name__ == "__main__":
    main()
