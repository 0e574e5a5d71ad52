"""Fixtures for servers on a store. That is SeaweedFS, or a folder where it is not installed."""

import itertools
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from conftest import BINARY, PATIENCE, Server, require
from racer.s3 import BUCKET, run_s3

BATCH_ROWS = 50

_numbers = itertools.count()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not shutil.which("weed") and not os.environ.get("CI"):
        yield None
        return
    with run_s3(tmp_path_factory.mktemp("s3")) as s3, pytest.MonkeyPatch.context() as patch:
        for name, value in s3.environment.items():
            patch.setenv(name, value)
        yield s3


@pytest.fixture
def relay(s3):
    """For a test that counts or fails requests."""
    require(s3, "weed")
    s3.relay.requests.clear()
    yield s3.relay
    s3.relay.delay = s3.relay.throttled = s3.relay.unanswered = 0
    s3.relay.drops_conditions = False


@pytest.fixture
def new_url(s3, tmp_path):
    return lambda: f"{f's3://{BUCKET}' if s3 else tmp_path.as_uri()}/store{next(_numbers)}"


@pytest.fixture
def url(new_url):
    return new_url()


@pytest.fixture
def start(tmp_path):
    """Starts a server, by default on a new folder. Those that are left at the end are killed."""
    servers = []

    def start(*flags, data=None):
        data = data or tmp_path / f"node{next(_numbers)}"
        with open(f"{data}.log", "a") as log:
            servers.append(Server(data, *flags, stderr=log))
        return servers[-1]

    yield start
    for server in servers:
        kill(server)
        assert "panicked" not in log_of(server)


def kill(server):
    server.process.kill()
    server.process.wait()


def log_of(server):
    with open(f"{server.data}.log") as log:
        return log.read()


def run(*arguments, fails=False):
    """The output of a command, or with `fails` its complaint."""
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=2 * PATIENCE)
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails else done.stdout


def refused_start(data, *flags):
    return run(
        "serve", "--data", data, *(f"--{port}=127.0.0.1:0" for port in ("native", "http", "line")), *flags, fails=True
    )


def sql(server, text, **settings):
    return server.post(text, **settings).decode().strip()


def send_lines(server, text):
    with socket.create_connection(("127.0.0.1", server.line), timeout=PATIENCE) as connection:
        connection.sendall(text.encode())
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)


def fill(server, rows=200_000, granule_rows=64):
    """A table of two partitions with small granules, so that it has many runs."""
    sql(
        server,
        "CREATE TABLE logs (ts DateTime, service LowCardinality(String), n UInt64, took Float64, id String, "
        "message String, labels Map(String, String), note Nullable(String), INDEX w message TYPE text(tokenizer = "
        "'splitByNonAlpha'), INDEX b id TYPE bloom_filter) ENGINE = MergeTree PARTITION BY toDate(ts) "
        f"ORDER BY (service, ts) SETTINGS index_granularity = {granule_rows}",
    )
    sql(
        server,
        f"INSERT INTO logs SELECT toDateTime(1767225600 + intDiv(number * 172800, {rows})), "
        "concat('svc', toString(number % 5)), number, cityHash64(number) % 1000 / 8, hex(cityHash64(number, 1)), "
        "concat(if(number % 997 = 0, 'refused ', 'served '), toString(cityHash64(number, 2) % 100000)), "
        f"map('zone', toString(number % 3)), if(number % 5000 = 0, 'rare', NULL) FROM numbers({rows})",
    )
    sql(server, "OPTIMIZE TABLE logs FINAL")


class Ledger:
    """Sends numbered batches to the table `t`, and remembers which were acknowledged."""

    def __init__(self):
        self.numbers, self.acknowledged = itertools.count(), set()

    def send(self, server):
        batch = next(self.numbers)
        with suppress(OSError):
            send_lines(server, "".join(f"t batch={batch}i,i={i}i\n" for i in range(BATCH_ROWS)))
            self.acknowledged.add(batch)
        return batch in self.acknowledged

    @contextmanager
    def sending(self, *servers):
        def keep_sending(server):
            while not done.wait(0.02):
                self.send(server)

        done = threading.Event()
        threads = [threading.Thread(target=keep_sending, args=[server]) for server in servers]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join()

    def audit(self, server):
        acknowledged = set(self.acknowledged)
        rows = sql(server, "SELECT batch, count(), uniqExact(i) FROM t GROUP BY batch").splitlines()
        counts = {batch: (count, distinct) for batch, count, distinct in (map(int, row.split()) for row in rows)}
        assert acknowledged
        assert all(counts.get(batch) == (BATCH_ROWS, BATCH_ROWS) for batch in acknowledged)
        assert all(count == distinct for count, distinct in counts.values())
