"""Times both engines at the same work."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass

from .engine import Client, Engine, LogFiles, RaceError

SECONDS_BETWEEN_QUERIES = 0.02
THROUGHPUT_SECONDS = 5


@dataclass(frozen=True)
class Load:
    visible_seconds: float
    merged_seconds: float
    disk_bytes: int


@dataclass(frozen=True)
class Timing:
    """Medians."""

    our_seconds: float
    their_seconds: float

    @property
    def ratio(self) -> float:
        return self.their_seconds / self.our_seconds


def time_load(engine: Engine, table: str | None, files: LogFiles, rows: int) -> Load:
    """With no statement for the table, the load makes it."""
    if table:
        engine.query(table)
    start = time.perf_counter()
    engine.load(files)
    visible = time.perf_counter()
    engine.query("OPTIMIZE TABLE logs FINAL")
    merged = time.perf_counter()
    if (stored := int(engine.query("SELECT count() FROM logs"))) != rows:
        raise RaceError(f"{engine.name} holds {stored} of the {rows} rows")
    disk = engine.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE table = 'logs' AND active")
    return Load(visible - start, merged - start, int(disk))


def time_queries(ours: Engine, theirs: Engine, statements: Iterable[str]) -> Timing:
    """The engines take turns at each statement. The first only warms them up."""
    our_times, their_times = [], []
    for sql in statements:
        start = time.perf_counter()
        expected = theirs.query(sql)
        between = time.perf_counter()
        answer = ours.query(sql)
        our_times.append(time.perf_counter() - between)
        their_times.append(between - start)
        if not answers_agree(answer, expected):
            raise RaceError(f"The answers differ for {sql}\n{answer[:500]!r}\n{expected[:500]!r}")
    return Timing(statistics.median(our_times[1:]), statistics.median(their_times[1:]))


def time_queries_during_load(engine: Engine, files: LogFiles, statements: Iterable[str]) -> list[float]:
    """The seconds that each statement takes, for as many as start while the files load."""
    times = []
    with ThreadPoolExecutor(1) as background:
        loading = background.submit(engine.load, files)
        for sql in statements:
            start = time.perf_counter()
            engine.query(sql)
            times.append(time.perf_counter() - start)
            if loading.done() and len(times) > 1:
                break
            time.sleep(SECONDS_BETWEEN_QUERIES)
        loading.result()
    return times


def count_queries_a_second(connect: Callable[[], Client], statements: list[str], clients: int) -> float:
    """Each client has a connection of its own, and sends its next statement as soon as it has the last answer."""
    with ExitStack() as stack, ThreadPoolExecutor(clients) as threads:
        connections = [stack.enter_context(closing(connect())) for _ in range(clients)]
        start = time.perf_counter()

        def count_answers(number: int) -> int:
            own = itertools.cycle(statements[number * len(statements) // clients :] + statements)
            in_time = itertools.takewhile(lambda _: time.perf_counter() - start < THROUGHPUT_SECONDS, own)
            return sum(1 for _ in map(connections[number].query, in_time))

        return sum(threads.map(count_answers, range(clients))) / (time.perf_counter() - start)


def answers_agree(left: bytes, right: bytes) -> bool:
    lefts, rights = (answer.replace(b"\n", b"\t\n\t").split(b"\t") for answer in (left, right))
    return len(lefts) == len(rights) and all(map(values_agree, lefts, rights))


def values_agree(left: bytes, right: bytes) -> bool:
    """A float's last digits depend on the order in which it was summed. All else must be equal."""
    if left == right or b"." not in left + right:
        return left == right
    try:
        return math.isclose(float(left), float(right), rel_tol=1e-9)
    except ValueError:
        return False
