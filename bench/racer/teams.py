"""Times the race's queries under a row filter, and with the same condition written out by a user who has none."""

import random
import statistics
import subprocess
import time
from pathlib import Path

from .ablate import print_row
from .command import logs_to_load, option_parser
from .engine import RaceError
from .grainlog import Grainlog, run_grainlog
from .measure import answers_agree, time_load
from .workload import FAMILIES, KEY, TABLE, Query, draw_values

PASSWORD = "bench"
# Each user's row filter, and the same in SQL. The table is sorted by service, and hosts are mixed within each granule.
FILTERS = {
    "service": ('service:"checkout"', "service = 'checkout'"),
    "host": ('host:"checkout-1"', "host = 'checkout-1'"),
}
# The other tables of a join lack these fields, so a filter would leave none of their rows.
TIMED_FAMILIES = ("top-K", "search", "aggregate")


def add_user(binary: Path, users: Path, name: str, *limits: str) -> None:
    command = [str(binary.resolve()), "user", "set", name, "--rights=read", f"--users={users}", *limits]
    subprocess.run(command, input=PASSWORD, text=True, capture_output=True, check=True)


def time_query(server: Grainlog, user: str, query: Query, runs: int, rng: random.Random) -> list[float]:
    """The median seconds with the condition written out, and under the filter. They take turns, after one warm-up."""
    times: dict[str, list[float]] = {"unlimited": [], user: []}
    for run in range(runs + 1):
        sql = query.template.format(**draw_values(rng, [""]))
        written_out = sql.replace("FROM logs", f"FROM (SELECT * FROM logs WHERE {FILTERS[user][1]})")
        answers = []
        for name, text in [("unlimited", written_out), (user, sql)][:: 1 if run % 2 else -1]:
            start = time.perf_counter()
            answers.append(server.run(text, {"user": name, "password": PASSWORD}).answer)
            times[name].append(time.perf_counter() - start)
        if not answers_agree(*answers):
            raise RaceError(f"The row filter of {user} gives another answer to {sql}")
    return [statistics.median(seconds[1:]) for seconds in times.values()]


def main() -> None:
    options = option_parser("bench/teams", __doc__, rows=10_000_000).parse_args()
    rng = random.Random(options.seed)
    with logs_to_load(options) as (binary, files, folder):
        with run_grainlog(binary, folder / "data") as server:
            time_load(server, TABLE.format(key=KEY), files, options.rows)
            server.stop()
        add_user(binary, folder / "users", "unlimited")
        for user, (search, _) in FILTERS.items():
            add_user(binary, folder / "users", user, f"--rows={search}")
        print_row("filter", "queries", "written out, ms", "as a row filter, ms", "ratio")
        print_row("---", "---", *["---:"] * 3)
        with run_grainlog(binary, folder / "data", f"--users={folder / 'users'}") as server:
            for user, (search, _) in FILTERS.items():
                for family in TIMED_FAMILIES:
                    medians = [time_query(server, user, query, options.runs, rng) for query in FAMILIES[family]]
                    plain, filtered = (statistics.geometric_mean(each) * 1000 for each in zip(*medians, strict=True))
                    print_row(f"`{search}`", family, f"{plain:.2f}", f"{filtered:.2f}", f"{filtered / plain:.2f}")


if __name__ == "__main__":
    main()
