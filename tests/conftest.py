"""Runs the real binary, named by GRAINLOG_BIN, on ports that the system picks."""

import itertools
import os
import shutil
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest
from clickhouse_driver import Client

pytest.register_assert_rewrite("stores", "teams")

BINARY = Path(os.environ.get("GRAINLOG_BIN", Path(__file__).parent.parent / "target/debug/grainlog")).resolve()

# How long a test waits for something that should happen at once. It only turns a hang into a failure.
PATIENCE = 60

# Reads for far longer than any test runs, and gives no row before its end.
ENDLESS = "SELECT sum(number % 7) FROM numbers(1000000000000000)"

_table_numbers = itertools.count()


class Refusal(Exception):
    """The status and the text of an HTTP reply that is no success."""


class Server:
    def __init__(self, data, *flags, stderr=None, wrapper=()):
        self.wrapper = wrapper
        self.stderr = stderr
        self.data = data
        self.flags = flags
        self.native = 0
        self.start()

    def start(self):
        """Keeps the native port of an earlier run, so that a client can come back."""
        addresses = ["--native", f"127.0.0.1:{self.native}", "--http", "127.0.0.1:0", "--line", "127.0.0.1:0"]
        command = [*self.wrapper, BINARY, "serve", "--data", self.data, *addresses, *self.flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self.stderr, text=True)
        next(self.process.stdout)
        listeners = map(str.split, itertools.takewhile(lambda line: line.startswith("  "), self.process.stdout))
        self.ports = {name: int(address.rpartition(":")[2]) for name, address, *_ in listeners}
        self.native, self.http, self.line = (self.ports[name] for name in ("native", "http", "line"))

    def stop(self):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0

    def client(self, **options):
        return Client("127.0.0.1", self.native, send_receive_timeout=PATIENCE, **options)

    def request(self, method, target, body=None, headers=None):
        with closing(HTTPConnection("127.0.0.1", self.http, timeout=PATIENCE)) as connection:
            connection.request(method, target, body, headers or {})
            reply = connection.getresponse()
            if reply.status >= 300:
                raise Refusal(f"{reply.status} {reply.read().decode()}")
            return reply.read()

    def post(self, sql, rows=None, headers=None, **parameters):
        """With `rows` the SQL goes in the URL, and otherwise in the body."""
        if rows is not None:
            parameters["query"], sql = sql, rows
        return self.request("POST", f"/?{urlencode(parameters)}", sql.encode() if type(sql) is str else sql, headers)


def require(is_installed, name):
    """For what a newcomer may lack, and CI must not."""
    if not is_installed:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def program(name):
    path = shutil.which(name)
    require(path, name)
    return path


def run_node_project(name, script, server, tmp_path):
    """Installs a copy of one of the projects beside this file, and runs its script against the server."""
    node, npm = program("node"), program("npm")
    project = shutil.copytree(Path(__file__).parent / name, tmp_path / name)
    subprocess.run([npm, "install", "--ignore-scripts", "--no-audit", "--prefer-offline"], cwd=project, check=True)
    environment = os.environ | {"GRAINLOG_URL": f"http://127.0.0.1:{server.http}"}
    subprocess.run([node, script], cwd=project, env=environment, timeout=PATIENCE, check=True)


def wait_until(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("data"))
    yield server
    server.stop()


@pytest.fixture(params=[False, "lz4"], ids=["plain", "lz4"])
def client(server, request):
    with server.client(compression=request.param) as client:
        yield client


@pytest.fixture
def table():
    """A name that no other test uses."""
    return f"t{next(_table_numbers)}"
