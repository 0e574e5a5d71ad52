"""One step of each kind of client."""

import io
import random

from racer.grainlog import Grainlog

from .ledger import ROWS, Ledger, SoakError

QUERIES = (
    "SELECT * FROM {} ORDER BY ts DESC LIMIT 100",
    "SELECT * FROM {} WHERE hasToken(message, 'refused') ORDER BY took DESC LIMIT 10",
    "SELECT host, count(), max(took) FROM {} WHERE ts > now() - 30 GROUP BY host",
)


def event() -> tuple[str, int, str]:
    outcome = "connection refused" if random.random() < 0.01 else "served"
    return f"web-{random.randrange(20)}", random.randrange(5000), f"{outcome} request {random.getrandbits(48):012x}"


def send_lines(server: Grainlog, ledger: Ledger) -> None:
    batch = ledger.begin(is_atomic=False)
    line = '{},host={} took={}i,message="{}",batch={}i,n={}i {}\n'
    lines = (line.format(ledger.table, *event(), batch.number, n, int(batch.sent_at * 1e9)) for n in range(ROWS))
    server.send_lines(io.BytesIO("".join(lines).encode()))
    batch.is_acknowledged = True


def insert(server: Grainlog, ledger: Ledger) -> None:
    batch = ledger.begin(is_atomic=True)
    rows = ",".join(str((int(batch.sent_at), *event(), batch.number, n)) for n in range(ROWS))
    server.query(f"INSERT INTO {ledger.table} VALUES {rows}")
    batch.is_acknowledged = True


def read(server: Grainlog, ledger: Ledger) -> None:
    if batch := ledger.newest_acknowledged():
        server.query(random.choice(QUERIES).format(ledger.table))
        if (rows := int(server.query(f"SELECT count() FROM {ledger.table} WHERE batch = {batch.number}"))) != ROWS:
            raise SoakError(f"A reader sees {rows} rows of {batch}")


def flush(server: Grainlog, ledger: Ledger) -> None:
    """Small parts keep the merges busy."""
    if ledger.newest_acknowledged():
        server.query(f"SYSTEM FLUSH TABLE {ledger.table}")
