"""What a process holds, read from Linux's /proc, and whether that has grown."""

import statistics
from pathlib import Path
from typing import NamedTuple

from .ledger import SoakError


class Usage(NamedTuple):
    # Mapped parts are left out: they are the kernel's cache, and grow with the data that is read.
    private_mib: float
    handles: float
    threads: float
    mappings: float


# What may come on top of a fifth more, as each of these is small enough to swing with the work of the moment.
NOISE = Usage(private_mib=16, handles=4, threads=4, mappings=40)


def measure(process_id: int) -> Usage:
    folder = Path(f"/proc/{process_id}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return Usage(
        private_mib=int(status["RssAnon"].split()[0]) / 1024,
        handles=len(list((folder / "fd").iterdir())),
        threads=int(status["Threads"]),
        mappings=len((folder / "maps").read_bytes().splitlines()),
    )


def require_flat(samples: list[Usage]) -> None:
    """Compares the last quarter with the second, as the first holds the warming up."""
    quarters = [samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4] for n in range(4)]
    grown = []
    for position, name in enumerate(Usage._fields):
        medians = [statistics.median(sample[position] for sample in quarter) for quarter in quarters]
        print(f"{name}, the median of each quarter:", *(f"{median:.0f}" for median in medians))
        if medians[3] > medians[1] * 1.2 + NOISE[position]:
            grown.append(name)
    if grown:
        raise SoakError(f"These have grown: {', '.join(grown)}")
