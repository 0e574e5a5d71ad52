"""A file of users, and requests that are made as one of them."""

import signal
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode

import pytest
from conftest import BINARY, PATIENCE, wait_until
from stores import log_of

PASSWORD = "secret"


class Users:
    """It starts with the admin `root`."""

    def __init__(self, path):
        self.path = path
        self.flags = ("--users", path)
        self.set("root", "admin")

    def run(self, *arguments, fails=False):
        command = [BINARY, "user", *arguments, *self.flags]
        done = subprocess.run(command, input=f"{PASSWORD}\n", capture_output=True, text=True, timeout=PATIENCE)
        assert (done.returncode != 0) == fails, done.stderr
        return done.stderr if fails else done.stdout.strip()

    def set(self, name, rights, *limits):
        self.run("set", name, "--rights", rights, *limits)


def reload(server):
    before = log_of(server).count("Reloaded")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: log_of(server).count("Reloaded") > before)


class Reply(NamedTuple):
    status: int
    text: str
    headers: dict


def ask(server, headers, target, body=None):
    with closing(HTTPConnection("127.0.0.1", server.http, timeout=PATIENCE)) as connection:
        connection.request("GET" if body is None else "POST", target, body and body.encode(), headers)
        reply = connection.getresponse()
        return Reply(reply.status, reply.read().decode().strip(), dict(reply.getheaders()))


class As:
    """One user of one server."""

    def __init__(self, server, name):
        self.server = server
        self.name = name

    def ask(self, target, body=None):
        return ask(self.server, {"X-ClickHouse-User": self.name, "X-ClickHouse-Key": PASSWORD}, target, body)

    def post(self, sql, **settings):
        return self.ask(f"/?{urlencode(settings)}", sql)

    def sql(self, *statements, **settings):
        """The rows of the last."""
        for sql in statements:
            reply = self.post(sql, **settings)
            assert reply.status == 200, f"{sql}: {reply.text}"
        return reply.text

    def refusal(self, sql, code="ACCESS_DENIED"):
        reply = self.post(sql)
        assert reply.status >= 400, f"{sql}: {reply.text}"
        assert f"({code})" in reply.text, f"{sql}: {reply.text}"
        return reply.text

    def client(self, **options):
        return self.server.client(user=self.name, password=PASSWORD, **options)


@pytest.fixture
def users(tmp_path):
    return Users(tmp_path / "users")
