"""What the two contestants have in common."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class RaceError(Exception):
    """An engine failed or gave a wrong answer."""


@dataclass(frozen=True)
class LogFiles:
    """The same rows, in the text format that each engine takes logs in."""

    line_protocol: Path
    json_lines: Path


class Client(Protocol):
    def query(self, sql: str) -> bytes:
        """Returns the answer as TabSeparated."""

    def close(self) -> None:
        """Ends the connection."""


class Engine(Protocol):
    name: str
    process_id: int

    def query(self, sql: str) -> bytes:
        """Returns the answer as TabSeparated."""

    def load(self, files: LogFiles) -> None:
        """Returns once queries see every row in the table `logs`."""


def peak_memory_bytes(engine: Engine) -> int:
    """The highest resident set of the engine's process so far, with the pages of mapped files."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{engine.process_id}/status").read_text().splitlines())
    return int(status["VmHWM"].removesuffix("kB")) * 1024


def disk_read_bytes(engine: Engine) -> int:
    """What the engine's process has had fetched from disks so far, with what the system read ahead."""
    counts = dict(line.split(": ") for line in Path(f"/proc/{engine.process_id}/io").read_text().splitlines())
    return int(counts["read_bytes"])
