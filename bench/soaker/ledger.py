"""What has been sent to one table, and the check that the table holds just that."""

import threading
import time
from dataclasses import dataclass

from racer.grainlog import Grainlog

ROWS = 200
SQUARES = sum(n * n for n in range(ROWS))
# Expiry works a part at a time, so an expired row may stay for a while.
EXPIRY_SLACK = 60


class SoakError(Exception):
    """A promise is broken."""


@dataclass
class Batch:
    """Its rows have `n` from 0 to ROWS - 1."""

    number: int
    sent_at: float
    is_atomic: bool
    is_acknowledged: bool = False


class Ledger:
    def __init__(self, table: str, retention: float = float("inf")) -> None:
        self.table = table
        self.retention = retention
        self.batches: list[Batch] = []
        self._lock = threading.Lock()

    def begin(self, is_atomic: bool) -> Batch:
        with self._lock:
            self.batches.append(Batch(len(self.batches), time.time(), is_atomic))
            return self.batches[-1]

    def newest_acknowledged(self) -> Batch | None:
        return next((batch for batch in self.batches[::-1] if batch.is_acknowledged), None)

    def verify(self, server: Grainlog) -> None:
        """No writer may be running."""
        if self.newest_acknowledged() is None:
            return
        began = time.time()
        sql = f"SELECT batch, count(), uniqExact(n), sum(n * n) FROM {self.table} GROUP BY batch"
        found = {int(row[0]): tuple(map(int, row[1:])) for row in map(bytes.split, server.query(sql).splitlines())}
        for batch in self.batches:
            rows, distinct, squares = found.pop(batch.number, (0, 0, 0))
            may_have_expired = time.time() - batch.sent_at > self.retention - 1
            is_whole = (rows, squares) == (ROWS, SQUARES)
            if rows != distinct:
                raise SoakError(f"{self.table} has doubled rows of {batch}")
            if not is_whole and not may_have_expired and (batch.is_acknowledged or (batch.is_atomic and rows)):
                raise SoakError(f"{self.table} has only {rows} rows of {batch}")
            if rows and began - batch.sent_at > self.retention + EXPIRY_SLACK:
                raise SoakError(f"{self.table} still has {batch}, which has expired")
        if found:
            raise SoakError(f"{self.table} has batches that were never sent: {sorted(found)}")
