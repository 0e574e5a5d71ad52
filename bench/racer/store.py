"""Streams a hundredth, a tenth and all of the rows into an S3 server, and times top-K, cold and warm."""

import argparse
import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from .command import option_parser, programs, reporting_failures, stream_logs
from .engine import RaceError
from .grainlog import Grainlog, run_grainlog
from .s3 import BUCKET, Relay, run_s3
from .scale import seconds
from .workload import FAMILIES, draw_values

MB = 10**6
DELAY = 0.03


def table_bytes(server: Grainlog) -> int:
    return int(server.query("SELECT total_bytes FROM system.tables WHERE name = 'logs'"))


def measure(
    options: argparse.Namespace, programs: tuple[Path, Path], rows: int, relay: Relay, folder: Path
) -> dict[str, str]:
    (binary, generator), cache, store = programs, folder / "cache", f"--store=s3://{BUCKET}/{rows}"
    relay.delay = DELAY
    relay.requests.clear()
    with run_grainlog(binary, cache, store) as server:
        load, stored = stream_logs(server, generator, rows, options.seed), table_bytes(server)
        server.stop()
    writes = [request for request in relay.requests if request.method != "GET" or "list-type" in request.target]
    figures = {
        "load and merge, s": f"{load:.1f}",
        "table, MB": f"{stored / MB:.0f}",
        "puts and listings": f"{len(writes)}",
        "gets": f"{len(relay.requests) - len(writes)}",
        "sent, MB": f"{sum(request.sent_bytes for request in writes) / MB:.0f}",
    }
    rng, measured = random.Random(options.seed), []
    with run_grainlog(binary, folder / "local") as local:
        figures["load and merge on a local disk, s"] = f"{stream_logs(local, generator, rows, options.seed):.1f}"
        for query in FAMILIES["top-K"]:
            sql = query.template.format(**draw_values(rng, [""]))
            shutil.rmtree(cache)
            with run_grainlog(binary, cache, store) as server:
                relay.requests.clear()
                start = time.perf_counter()
                answer = server.query(sql)
                cold, requests = time.perf_counter() - start, list(relay.requests)
                if answer != local.query(sql):
                    raise RaceError(f"The store and the local disk answer differently for {sql}")
                pairs = [(seconds(server, sql), seconds(local, sql)) for _ in range(options.runs * 5)]
                server.stop()
            warm, here = (statistics.median(times) for times in zip(*pairs, strict=True))
            fetched = sum(request.fetched_bytes for request in requests)
            measured.append((cold * 1000, len(requests), fetched / MB, warm * 1000, warm / here))
            figures[query.name] = "{:.0f} ms, {} gets, {:.1f} MB; {:.1f} ms".format(*measured[-1])
    cold, count, fetched_mb, warm, ratio = (statistics.geometric_mean(each) for each in zip(*measured, strict=True))
    return figures | {
        "cold, ms": f"{cold:.0f}",
        "its requests": f"{count:.0f}",
        "its bytes, MB": f"{fetched_mb:.1f}",
        "its share of the table": f"{fetched_mb * MB / stored:.2%}",
        "warm, ms": f"{warm:.2f}",
        "warm over a local disk": f"{ratio:.2f}",
    }


def main() -> None:
    options = option_parser("bench/store", __doc__, rows=100_000_000).parse_args()
    sizes, columns = [max(1, options.rows // share) for share in (100, 10, 1)], []
    with reporting_failures():
        built = programs(options)
        with tempfile.TemporaryDirectory(prefix="grainlog-bench-") as scratch, run_s3(Path(scratch)) as s3:
            os.environ.update(s3.environment)
            for rows in sizes:
                with tempfile.TemporaryDirectory(dir=scratch) as folder:
                    columns.append(measure(options, built, rows, s3.relay, Path(folder)))
    print("| rows |", " | ".join(f"{rows:,}" for rows in sizes), "|")
    print("| --- | ---: | ---: | ---: |")
    for label in columns[0]:
        print(f"| {label} |", " | ".join(figures[label] for figures in columns), "|")


if __name__ == "__main__":
    main()
