"""What connections cost while they do nothing."""

import re
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from conftest import PATIENCE, Server

CONNECTIONS = 100


def private_kib(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1])


def over_http(server, held):
    connection = held.enter_context(closing(HTTPConnection("127.0.0.1", server.http, timeout=PATIENCE)))
    connection.request("POST", "/", "SELECT 1")
    assert connection.getresponse().read() == b"1\n"


def over_native(server, held):
    assert held.enter_context(server.client()).execute("SELECT 1") == [(1,)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("connect", [over_http, over_native])
def test_an_idle_connection_takes_little_memory(tmp_path, connect):
    server = Server(tmp_path)
    with ExitStack() as held:
        held.callback(server.stop)
        connect(server, held)
        before = private_kib(server)
        for _ in range(CONNECTIONS):
            connect(server, held)
        assert (private_kib(server) - before) / CONNECTIONS < 800
