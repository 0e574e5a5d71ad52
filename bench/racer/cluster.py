"""Times queries on one node and on two, each pinned to a core of its own, with warm caches."""

import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .command import option_parser, programs, reporting_failures, stream_logs
from .engine import RaceError
from .grainlog import HOST, Grainlog, run_grainlog
from .measure import answers_agree
from .s3 import BUCKET, run_s3
from .workload import FAMILIES, Query, draw_values

ALONE = {"min_rows_to_spread": 0}

QUERIES = [
    Query(
        "traffic by host and status",
        "SELECT host, status, count(), sum(bytes), avg(latency_ms), max(latency_ms) FROM logs WHERE ts < '{time}' "
        "GROUP BY host, status ORDER BY host, status",
    ),
    Query(
        "estimates by service",
        "SELECT service, uniq(customer), quantile(0.99)(latency_ms) FROM logs WHERE ts < '{time}' "
        "GROUP BY service ORDER BY service",
    ),
    Query(
        "a group for each customer",
        "SELECT customer, sum(bytes) AS total FROM logs WHERE ts < '{time}' "
        "GROUP BY customer ORDER BY total DESC, customer LIMIT 10",
    ),
    Query("a scan with no index", "SELECT ts, message FROM logs WHERE (bytes * customer) % 100003 = {region}"),
    Query(
        "a sort by an expression", "SELECT ts, host FROM logs ORDER BY bytes / (latency_ms + {region}), ts LIMIT 100"
    ),
    *FAMILIES["aggregate"][:3],
    *FAMILIES["many values"][:2],
    FAMILIES["top-K"][0],
]


def timed(node: Grainlog, sql: str, settings: dict[str, int]) -> tuple[float, bytes]:
    start = time.perf_counter()
    answer = node.run(sql, settings).answer
    return time.perf_counter() - start, answer


def compare(nodes: list[Grainlog], query: Query, rng: random.Random, runs: int) -> str:
    """The first node answers by itself, and with the other. Then each answers by itself at the same time, which shows
    how much of a second core the machine really gives."""
    node, times = nodes[0], []
    for _ in range(runs):
        sql = query.template.format(**draw_values(rng, [""]))
        nodes[1].run(sql, ALONE)  # It fetches whatever it lacks.
        with ThreadPoolExecutor() as threads:
            both = max(threads.map(partial(timed, sql=sql, settings=ALONE), nodes))[0]
        (one, expected), (two, answer) = timed(node, sql, ALONE), timed(node, sql, {})
        if not answers_agree(answer, expected):
            raise RaceError(f"Two nodes and one answer differently for {sql}")
        times.append((one * 1000, two * 1000, one / two, 2 * one / both))
    log = "SELECT nodes_used FROM system.query_log ORDER BY event_time_microseconds DESC LIMIT 1"
    medians = (statistics.median(each) for each in zip(*times, strict=True))
    return "| {} | {} | {:.1f} | {:.1f} | {:.2f} | {:.2f} |".format(query.name, int(node.query(log)), *medians)


def main() -> None:
    options = option_parser("bench/cluster", __doc__, rows=50_000_000).parse_args()
    cores, store = sorted(os.sched_getaffinity(0))[:2], f"--store=s3://{BUCKET}/cluster"
    with reporting_failures(), ExitStack() as stack:
        if len(cores) < 2:
            raise RaceError("It needs two cores")
        binary, generator = programs(options, "cluster")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="grainlog-bench-")))
        os.environ.update(stack.enter_context(run_s3(folder)).environment)
        with run_grainlog(binary, folder / f"node{cores[0]}", store) as loader:
            stream_logs(loader, generator, options.rows, options.seed)
            loader.stop()
        pinned = {folder / f"node{core}": ["taskset", "--cpu-list", str(core)] for core in cores}
        nodes = [
            stack.enter_context(run_grainlog(binary, data, store, f"--cluster={HOST}:0", wrapper=wrapper))
            for data, wrapper in pinned.items()
        ]
        print("| query | nodes used | one node, ms | two nodes, ms | ratio | the machine's |")
        print("| --- | ---: | ---: | ---: | ---: | ---: |")
        rng = random.Random(options.seed)
        for query in QUERIES:
            print(compare(nodes, query, rng, options.runs), flush=True)


if __name__ == "__main__":
    main()
