"""Runs each technique off and on, where it helps and where it cannot, and prints a Markdown table for each."""

import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from .command import option_parser, prepare
from .engine import RaceError
from .experiments import Case, Experiment, experiments, tables
from .grainlog import Grainlog
from .measure import answers_agree, time_load
from .workload import DIMENSIONS, KEY, TABLE


@dataclass
class Trial:
    """One statement under one choice of settings."""

    sql: str
    settings: dict[str, int]
    seconds: list[float] = field(default_factory=list)
    rows_read: list[int] = field(default_factory=list)

    @property
    def milliseconds(self) -> float:
        return statistics.median(self.seconds) * 1000

    def cells(self) -> list[str]:
        return [f"{self.milliseconds:.2f}", f"{statistics.median_low(self.rows_read):,}"]


def run_in_turns(server: Grainlog, trials: Sequence[Trial], runs: int) -> None:
    """Taking turns spreads any drift of the machine evenly. All the trials must give one answer."""
    expected, *_ = [server.run(trial.sql, trial.settings).answer for trial in trials]  # This also warms them up.
    for trial in list(trials) * runs:
        start = time.perf_counter()
        reply = server.run(trial.sql, trial.settings)
        trial.seconds.append(time.perf_counter() - start)
        trial.rows_read.append(reply.rows_read)
        if not answers_agree(reply.answer, expected):
            raise RaceError(f"The answer changes under {trial.settings} for {trial.sql[:500]}")


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def run_case(server: Grainlog, experiment: Experiment, case: Case, runs: int) -> None:
    def trial(sql: str, state: int) -> Trial:
        return Trial(sql, dict.fromkeys(experiment.held_off, 0) | dict.fromkeys(experiment.switched, state))

    if isinstance(case.sql, str):
        statements = {case.name: case.sql}
    else:
        statements = {f"{case.name}: {label}": sql for label, sql in case.sql.items()}
    offs, ons = ([trial(sql, state) for sql in statements.values()] for state in (0, 1))
    run_in_turns(server, offs + ons, runs)
    for name, off, on in zip(statements, offs, ons, strict=True):
        gain = f"{off.milliseconds / on.milliseconds:.2f}x"
        print_row(name, "yes" if case.can_help else "no", *off.cells(), *on.cells(), gain)
    if len(statements) > 1:
        print_row(f"{case.name}: the slowest way over the fastest", "", spread(offs), "", spread(ons), "", "")


def spread(trials: Sequence[Trial]) -> str:
    times = [trial.milliseconds for trial in trials]
    return f"{max(times) / min(times):.2f}x"


def quoted(settings: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in settings)


def main() -> None:
    parser = option_parser("bench/ablate", __doc__, rows=4_000_000)
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the settings whose names hold this")
    options = parser.parse_args()
    every = experiments(options.rows, random.Random(options.seed))
    chosen = [experiment for experiment in every if any(options.only in name for name in experiment.switched)]
    if not chosen:
        parser.error(f"no setting's name holds {options.only}")
    with prepare(options) as (server, files, _):
        time_load(server, TABLE.format(key=KEY), files, options.rows)
        for statement in DIMENSIONS + tables(options.rows):
            server.query(statement)
        for experiment in chosen:
            held_off = f", with {quoted(experiment.held_off)} off throughout" if experiment.held_off else ""
            print(f"\n{quoted(experiment.switched)}{held_off}:\n")
            print_row("query", "can help", "off, ms", "off, rows read", "on, ms", "on, rows read", "gain")
            print_row("---", "---", *["---:"] * 5)
            for case in experiment.cases:
                run_case(server, experiment, case, options.runs)


if __name__ == "__main__":
    main()
