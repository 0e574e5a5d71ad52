"""Runs a server as a deployment does: by a given command, with given variables and no others."""

import itertools
import os
import subprocess
import tempfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from conftest import BINARY, PATIENCE

ROOT = Path(__file__).parent.parent

ANY_PORTS = {f"GRAINLOG_{port}": "127.0.0.1:0" for port in ["NATIVE", "HTTP", "LINE"]}


def environment(variables):
    return {"PATH": os.environ["PATH"]} | {name: str(value) for name, value in variables.items()}


def run_with(variables, *arguments, status=0, binary=BINARY, **options):
    command = [binary, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment(variables), capture_output=True, text=True, timeout=PATIENCE, **options
    )
    assert done.returncode == status, done.stderr
    return done


class Serving:
    def __init__(self, process):
        self.process = process
        next(process.stdout, None)
        lines = itertools.takewhile(lambda line: line.startswith("  "), process.stdout)
        addresses = {name: address.rpartition(":") for name, address in map(str.split, lines)}
        self.hosts = {name: host for name, (host, _, _) in addresses.items()}
        self.ports = {name: int(port) for name, (_, _, port) in addresses.items()}
        self.log = None

    def request(self, method, target, body, headers):
        with closing(HTTPConnection(self.hosts["http"], self.ports["http"], timeout=PATIENCE)) as connection:
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def get(self, target, **headers):
        return self.request("GET", target, None, headers)

    def post(self, target, body, **headers):
        status, text = self.request("POST", target, body.encode(), headers)
        assert status < 300, text
        return text


@contextmanager
def serving(command, variables):
    """It must stop cleanly at the end, and then has its `log`."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=environment(variables), stdout=subprocess.PIPE, stderr=log, text=True)
        try:
            server = Serving(process)
            yield server
        finally:
            process.terminate()
            process.communicate(timeout=PATIENCE)
            log.seek(0)
            text = log.read()
            print(text)
        server.log = text
        assert process.returncode == 0
