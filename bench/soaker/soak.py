"""Runs writers, readers, merges and retention against a server that is killed again and again.

No acknowledged row may be lost or doubled. In the middle, one process lives for half of the time, and its memory and
handles must stay flat.
"""

import argparse
import http.client
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from racer.command import positive, release_build
from racer.engine import RaceError
from racer.grainlog import Grainlog, run_grainlog

from . import clients, usage
from .ledger import ROWS, Ledger, SoakError

RETENTION = 60
CREATE = """CREATE TABLE IF NOT EXISTS kept (
    ts DateTime, host LowCardinality(String), took Int64, message String, batch Int64, n Int64,
    INDEX words message TYPE text(tokenizer = 'splitByNonAlpha')
) ENGINE = MergeTree PARTITION BY toStartOfFiveMinutes(ts) ORDER BY ts"""

Step = Callable[[Grainlog, Ledger], None]


def repeat(step: Step, pause: float, server: Grainlog, ledger: Ledger, killed: threading.Event) -> None:
    with closing(server.reconnect()) as own:
        try:
            while not killed.wait(random.uniform(0, 2 * pause)):
                step(own, ledger)
        except (OSError, http.client.HTTPException):
            if not killed.is_set():
                raise


def live(server: Grainlog, kept: Ledger, expiring: Ledger, seconds: float) -> list[usage.Usage]:
    """Works the server for so long, and kills it in the middle of that work."""
    # The pauses hold the load to a small share of a core.
    work: list[tuple[Step, float, Ledger]] = [
        (clients.send_lines, 0.15, kept),
        (clients.insert, 0.3, kept),
        (clients.send_lines, 0.1, expiring),
        *((clients.read, 0.3, ledger) for ledger in (kept, expiring)),
        *((clients.flush, 1.5, ledger) for ledger in (kept, expiring)),
    ]
    killed, samples, end = threading.Event(), [], time.monotonic() + seconds
    with ThreadPoolExecutor(len(work)) as pool:
        running = [pool.submit(repeat, step, pause, server, ledger, killed) for step, pause, ledger in work]
        try:
            while time.monotonic() < end and not any(client.done() for client in running):
                samples.append(usage.measure(server.process_id))
                time.sleep(0.25)
            # At this load a write is seldom under way, so wait for one to begin.
            target = random.choice((kept, expiring))
            begun = len(target.batches)
            while len(target.batches) == begun and time.monotonic() < end + 1:
                time.sleep(0.001)
            time.sleep(random.uniform(0, 0.005))
        finally:
            killed.set()
            os.kill(server.process_id, signal.SIGKILL)
    for client in running:
        client.result()
    return samples


def soak(binary: Path, data: Path, seconds: int) -> None:
    ledgers = Ledger("kept"), Ledger("expiring", RETENTION)
    start, long_life = time.monotonic(), None
    for kills in itertools.count():
        with run_grainlog(binary, data, f"--retention={RETENTION}s", "--log-level=warn") as server:
            server.query(CREATE)
            for ledger in ledgers:
                ledger.verify(server)
            elapsed = time.monotonic() - start
            if elapsed >= seconds and long_life:
                print(f"{kills} kills in {elapsed:.0f} s. No row is lost or doubled.")
                print("The deepest merge:", int(server.query("SELECT max(level) FROM system.parts")))
                break
            if long_life is None and elapsed >= seconds / 4:
                long_life = live(server, *ledgers, seconds / 2)
            else:
                live(server, *ledgers, random.uniform(1, min(20, seconds / 8)))
    for ledger in ledgers:
        acknowledged = sum(batch.is_acknowledged for batch in ledger.batches)
        unanswered = len(ledger.batches) - acknowledged
        print(f"{ledger.table}: {acknowledged * ROWS:,} rows acknowledged, and {unanswered} writes cut short")
    subprocess.run([binary.resolve(), "check", "--data", data], check=True)
    usage.require_flat(long_life or [])


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/soak", description=__doc__)
    parser.add_argument("--minutes", type=positive, default=20, help="how long it runs (%(default)s)")
    parser.add_argument("--binary", type=Path, help="a grainlog to test, in place of a release build")
    options = parser.parse_args()
    try:
        binary = options.binary or release_build("--package", "grainlog")
        with tempfile.TemporaryDirectory(prefix="grainlog-soak-") as data:
            soak(binary, Path(data), options.minutes * 60)
    except (SoakError, RaceError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
