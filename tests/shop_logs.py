"""A table of seeded logs with an incident in it, and one as the OpenTelemetry exporter makes it."""

import json
import random
from datetime import UTC, datetime, timedelta

START = datetime(2024, 3, 1, 10, tzinfo=UTC)
INCIDENT = ("2024-03-01T11:30:00Z", "2024-03-01T11:40:00Z")
QUIET = ("2024-03-01T11:00:00Z", "2024-03-01T11:10:00Z")

LOGS = """(ts DateTime64(3, 'Europe/Berlin'), level String, service String, host String, team String, message String,
    n UInt32, user Nullable(String)) ORDER BY ts"""

OTEL = """(Timestamp DateTime64(9), SeverityText String, ServiceName String, Body String,
    ResourceAttributes Map(LowCardinality(String), String), LogAttributes Map(LowCardinality(String), String),
    namespace String MATERIALIZED ResourceAttributes['k8s.namespace.name']) ORDER BY (ServiceName, Timestamp)"""


def iso(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def make_rows():
    """In their order of arrival, which `n` counts. Many share a time, and some come late."""
    rng = random.Random(7)
    rows = []
    for n in range(3000):
        template = rng.choice(["served page {} in {} ms"] * 4 + ["cache miss for key {} of {}"])
        row = {"ts": iso(max(0, n // 5 * 10 - rng.choice([0, 0, 0, 40]))), "level": "info"}
        row |= {"service": rng.choice(["api", "shop"]), "host": rng.choice("ab"), "team": rng.choice(["pay", "web"])}
        row["message"] = template.format(n, rng.randrange(100))
        if INCIDENT[0] < row["ts"] < "2024-03-01T11:39" and row["team"] == "pay":
            row |= {"level": "error", "message": f"ledger pool exhausted after {rng.randrange(100)} ms"}
        rows.append(row | {"n": n} | ({"user": f"u{n}"} if n % 3 == 0 else {}))
    return rows


ROWS = make_rows()
FAILURES = [row for row in ROWS if row["level"] == "error"]

PODS = [
    {
        "Timestamp": iso(n),
        "SeverityText": "INFO",
        "ServiceName": "cart",
        "Body": f"step {n}",
        "ResourceAttributes": {"k8s.pod.name": f"cart-{n % 2}", "k8s.namespace.name": "shop"},
        "LogAttributes": {"http.method": "POST"} if n == 4 else {},
    }
    for n in range(10)
]


def oldest_first(rows):
    return sorted(rows, key=lambda row: (row["ts"], row["n"]))


def statements():
    for table, definition, rows in [("logs", LOGS, ROWS), ("otel", OTEL, PODS)]:
        yield f"CREATE TABLE {table} {definition}"
        yield f"INSERT INTO {table} FORMAT JSONEachRow\n" + "\n".join(map(json.dumps, rows))
