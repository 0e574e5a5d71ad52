"""Seeded logs, kept as plain rows so that a test can work out what the page must show."""

import random
import re
import socket
from datetime import UTC, datetime

SECOND = 10**9
START = int(datetime(2024, 3, 1, 10, tzinfo=UTC).timestamp()) * SECOND

KINDS = [
    ("INFO", 200, "served page {} in {} ms"),
    ("INFO", 200, "served page {} in {} ms"),
    ("INFO", 204, "timer {} fired {} times"),
    ("DEBUG", 200, "cache miss for key {} of {}"),
    ("WARN", 429, "Timeout after {} ms, try {}"),
    ("ERROR", 502, "Connection REFUSED by port {} on try {}"),
    ("ERROR", 500, "connection reset while reading {} of {} bytes"),
]


def make_rows(count):
    """One every 5 s from START, oldest first."""
    rng = random.Random(1)
    rows = []
    for number in range(count):
        level, status, template = rng.choice(KINDS)
        row = {"ts": START + number * 5 * SECOND, "level": level, "status": status}
        row["service"], row["host"] = rng.choice(["api", "api", "cron", "shop"]), rng.choice(["a", "b"])
        rows.append(row | {"message": template.format(number, rng.randrange(100))})
    return rows


ROWS = make_rows(360)


def newest_first(keep=lambda row: True):
    return [row["message"] for row in reversed(ROWS) if keep(row)]


def send(server, table, rows):
    """Over the line port. Returns once the rows are visible. A row with no `ts` takes the time of its arrival."""

    def name(text):
        return re.sub(r"[\\ ,=]", r"\\\g<0>", text)

    def value(item):
        return f"{item}i" if isinstance(item, int) else '"' + re.sub(r'[\\"]', r"\\\g<0>", item) + '"'

    def line(row):
        fields = ",".join(f"{name(key)}={value(item)}" for key, item in row.items() if key != "ts")
        return f"{name(table)} {fields} {row.get('ts', '')}\n"

    with socket.create_connection(("127.0.0.1", server.line)) as sender:
        sender.sendall("".join(map(line, rows)).encode())
        sender.shutdown(socket.SHUT_WR)
        assert sender.recv(1) == b""
