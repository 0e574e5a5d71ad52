"""Generating the wide logs, and shipping them to a server."""

import argparse
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from .command import logs_to_load, option_parser, release_build, reporting_failures
from .engine import LogFiles
from .grainlog import Grainlog, run_grainlog
from .workload import END

ROWS = 2_000_000
SHIPPERS = 2
BODY_BYTES = 4 * 2**20


@contextmanager
def wide_logs_to_load(options: argparse.Namespace) -> Iterator[tuple[Path, LogFiles, Path]]:
    """As `logs_to_load`."""
    with reporting_failures(), tempfile.TemporaryDirectory(prefix="grainlog-bench-") as scratch:
        binary = options.binary or release_build("--package", "grainlog")
        generator = options.generator or release_build("--package", "grainlog-sample", "--example", "write_wide_logs")
        files = LogFiles(Path(os.devnull), Path(scratch, "logs.jsonl"))
        with files.json_lines.open("wb") as file:
            arguments = [generator.resolve(), options.rows, options.seed, int(END.timestamp())]
            subprocess.run([str(argument) for argument in arguments], stdout=file, check=True)
        yield binary, files, Path(scratch)


def ship(server: Grainlog, files: LogFiles) -> None:
    turn = threading.Lock()
    with files.json_lines.open("rb") as lines, ThreadPoolExecutor(SHIPPERS) as shippers:

        def next_body() -> bytes:
            with turn:
                return lines.read(BODY_BYTES) + lines.readline()

        def send_bodies() -> None:
            with closing(server.reconnect()) as connection:
                while body := next_body():
                    connection.ingest(body)

        for shipper in [shippers.submit(send_bodies) for _ in range(SHIPPERS)]:
            shipper.result()


def options_for_either(command: str, description: str | None) -> argparse.Namespace:
    """For a command that takes the shop's logs, or with `--wide` the wide ones."""
    parser = option_parser(command, description, rows=10_000_000)
    parser.add_argument("--wide", action="store_true", help=f"use the wide logs, by default {ROWS:,} of them")
    if parser.parse_args().wide:
        parser.set_defaults(rows=ROWS)
    return parser.parse_args()


@contextmanager
def loaded_server(options: argparse.Namespace) -> Iterator[tuple[Path, Grainlog]]:
    """The binary, and a server whose ingest has made the table `logs` of what `options_for_either` chose."""
    logs, send = (wide_logs_to_load, ship) if options.wide else (logs_to_load, Grainlog.load)
    with logs(options) as (binary, files, folder), run_grainlog(binary, folder / "grainlog") as server:
        send(server, files)
        server.query("OPTIMIZE TABLE logs FINAL")
        yield binary, server
