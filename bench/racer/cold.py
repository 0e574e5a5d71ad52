"""Queries on an engine that has just started, with none of its files in the page cache."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .clickhouse import run_clickhouse
from .engine import Engine, RaceError, disk_read_bytes
from .grainlog import run_grainlog
from .measure import answers_agree


@dataclass(frozen=True)
class ColdQuery:
    answer: bytes
    seconds: float
    """Of the query alone."""
    read_bytes: int
    """From the disk, with the engine's start."""


def evict(folder: Path) -> None:
    """Takes the folder's files out of the page cache."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def first_query(engine: Engine, sql: str) -> ColdQuery:
    engine.query("SELECT 1")  # What any statement needs is part of the start.
    start = time.perf_counter()
    answer = engine.query(sql)
    return ColdQuery(answer, time.perf_counter() - start, disk_read_bytes(engine))


def on_clickhouse(data: Path, sql: str) -> ColdQuery:
    evict(data)
    with run_clickhouse(data) as engine:
        return first_query(engine, sql)


def run_cold(
    binary: Path, folder: Path, sql: str, spellings: tuple[Callable[[str], str], Callable[[str], str]] = (str, str)
) -> tuple[ColdQuery, ColdQuery] | None:
    """On Grainlog and on ClickHouse, whose data are in the folder. `None` if that is on no disk."""
    evict(folder / "grainlog")
    with run_grainlog(binary, folder / "grainlog") as server:
        ours = first_query(server, spellings[0](sql))
    # A new process has none of ClickHouse's own caches.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        theirs = process.submit(on_clickhouse, folder / "clickhouse", spellings[1](sql)).result()
    if not answers_agree(ours.answer, theirs.answer):
        raise RaceError(f"After a restart, the answers differ for {sql}")
    if not ours.read_bytes:
        print(f"A cold query cannot be measured, as {folder} is on no disk. Set TMPDIR.")
        return None
    return ours, theirs
