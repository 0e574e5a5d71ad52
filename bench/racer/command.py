"""What the commands do around their measurements: options, builds and generated logs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .engine import LogFiles, RaceError
from .grainlog import Grainlog, run_grainlog
from .workload import END, KEY, TABLE

ROOT = Path(__file__).resolve().parents[2]


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return number


def option_parser(command: str, description: str | None, rows: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=command, description=description)
    parser.add_argument("--rows", type=positive, default=rows, help="rows to generate (%(default)s)")
    parser.add_argument("--runs", type=positive, default=9, help="timed runs of each query (%(default)s)")
    parser.add_argument("--seed", type=positive, default=1, help="fixes all that is drawn at random (%(default)s)")
    parser.add_argument("--binary", type=Path, help="a grainlog to measure, in place of a release build")
    parser.add_argument("--generator", type=Path, help="a build of the example that writes the logs, likewise")
    return parser


@contextmanager
def logs_to_load(options: argparse.Namespace) -> Iterator[tuple[Path, LogFiles, Path]]:
    """Grainlog's binary, the logs and a scratch folder. A failure within ends the program with its message."""
    with reporting_failures(), tempfile.TemporaryDirectory(prefix="grainlog-bench-") as scratch:
        binary, generator = programs(options)
        yield binary, generate(generator, options.rows, options.seed, Path(scratch)), Path(scratch)


@contextmanager
def prepare(options: argparse.Namespace) -> Iterator[tuple[Grainlog, LogFiles, Path]]:
    """As `logs_to_load`, with an empty server in place of the binary."""
    with logs_to_load(options) as (binary, files, folder), run_grainlog(binary, folder / "grainlog") as server:
        yield server, files, folder


@contextmanager
def reporting_failures() -> Iterator[None]:
    try:
        yield
    except (RaceError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


def programs(options: argparse.Namespace, features: str = "") -> tuple[Path, Path]:
    """Grainlog, and the generator of logs."""
    binary = options.binary or release_build("--package", "grainlog", f"--features={features}")
    return binary, options.generator or release_build("--package", "grainlog-sample", "--example", "write_logs")


def release_build(*selection: str) -> Path:
    """Builds the one program that cargo's `selection` flags name, and returns its path."""
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics", *selection]
    messages = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    (executable,) = filter(None, (json.loads(message).get("executable") for message in messages))
    return Path(executable)


def generate(generator: Path, rows: int, seed: int, folder: Path) -> LogFiles:
    files = LogFiles(folder / "logs.lp", folder / "logs.jsonl")
    subprocess.run(generator_command(generator, rows, seed, files.line_protocol, files.json_lines), check=True)
    return files


def stream_logs(server: Grainlog, generator: Path, rows: int, seed: int) -> float:
    """Makes the table, sends it logs as they are generated, and merges it. Returns the seconds that this took."""
    server.query(TABLE.format(key=KEY))
    start = time.perf_counter()
    command = generator_command(generator, rows, seed, Path("/dev/stdout"), Path(os.devnull))
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        assert writer.stdout
        server.send_lines(writer.stdout)
    server.query("OPTIMIZE TABLE logs FINAL")
    seconds = time.perf_counter() - start
    if (stored := int(server.query("SELECT count() FROM logs"))) != rows:
        raise RaceError(f"Grainlog holds {stored} of the {rows} rows")
    return seconds


def generator_command(generator: Path, rows: int, seed: int, line_protocol: Path, json_lines: Path) -> list[str]:
    arguments = [generator.resolve(), rows, seed, int(END.timestamp()), line_protocol, json_lines]
    return [str(argument) for argument in arguments]
