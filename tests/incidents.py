"""A shop's steady logs, into which a test plants what it wants found, and the commands that look for it."""

import json
import random
import subprocess
from datetime import UTC, datetime, timedelta

from conftest import BINARY, PATIENCE

START = datetime(2024, 3, 1, 10, tzinfo=UTC)
MINUTES = 50
# The last ten minutes are asked about, so the baseline is all the rest.
ASKED = 40

MESSAGES = {
    "served page {n} in {n} ms": 40,
    "cache miss for key {n}": 20,
    "user {name} signed in from 10.0.0.{n}": 12,
    "order {n} was sent to the warehouse": 10,
    "heartbeat from worker {n}": 8,
    "retrying request {n} after a timeout": 3,
    "slow query took {n} ms": 2,
}
PODS = [f"{service}-{letter}" for service in ("cart", "search", "pay", "mail") for letter in "abcde"]


def at(minute):
    return (START + timedelta(minutes=minute)).isoformat()


def on_pod(pod):
    """All that a pod determines."""
    number = PODS.index(pod)
    return {"pod": pod, "pod_ip": f"10.1.0.{number}", "pod_uid": f"uid-{number * 7919:x}", "service": pod[:-2]}


def row(rng, minute, template=None, **fields):
    template = template or rng.choices(list(MESSAGES), MESSAGES.values())[0]
    return {
        "ts": at(minute),
        "level": "info",
        "message": template.format(n=rng.randrange(250), name=rng.choice(["ann", "bob", "cy", "dee", "eve"])),
        **on_pod(rng.choice(PODS)),
        "region": rng.choice(["north", "south", "east", "west"]),
        "version": "1.0",
        "took": int(rng.lognormvariate(4, 1)),
        "request": f"{rng.getrandbits(64):016x}",
        # These are new in any period: a job that runs for two minutes, and a counter.
        "job": f"job-{int(minute // 2)}",
        "offset": int(minute * 6000),
        f"flag{rng.randrange(40)}": rng.choice(["on", "off"]),
    } | fields


def steady(seed, count=10_000):
    rng = random.Random(seed)
    return rng, [row(rng, rng.uniform(0, MINUTES)) for _ in range(count)]


def planted(rng, count, template=None, start=ASKED, **fields):
    return [row(rng, rng.uniform(start, MINUTES), template, **fields) for _ in range(count)]


def is_asked(row):
    return row["ts"] >= at(ASKED)


def load(server, table, rows):
    server.request("POST", f"/ingest?table={table}", "".join(json.dumps(row) + "\n" for row in rows).encode())


def run(server, command, table, *arguments):
    """The lines of JSON that a command prints."""
    command = [BINARY, command, "--port", str(server.native), "--table", table, "--json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr + done.stdout
    return [json.loads(line) for line in done.stdout.splitlines()]


def count(server, table, search, condition="1"):
    sql = f"SELECT count() FROM {table} WHERE search({{search:String}}) AND {condition}"
    return int(server.post(sql, param_search=search.replace("\\", "\\\\")))
