"""Grainlog, as a server process on loopback."""

import http.client
import io
import json
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlencode

from .engine import LogFiles, RaceError

HOST = "127.0.0.1"

# The connection sits idle during ClickHouse's turn, which can outlast the default of a minute.
PATIENCE = "--peer-timeout=86400"


@dataclass(frozen=True)
class Reply:
    answer: bytes
    summary: str

    @property
    def rows_read(self) -> int:
        return int(json.loads(self.summary)["read_rows"])


class Grainlog:
    name = "Grainlog"

    def __init__(self, process_id: int, connection: http.client.HTTPConnection, ports: Mapping[str, int]) -> None:
        self.process_id = process_id
        self.url = f"http://{connection.host}:{connection.port}"
        self._connection = connection
        self.ports = ports

    def reconnect(self) -> "Grainlog":
        """A connection of its own, for another thread."""
        return Grainlog(self.process_id, http.client.HTTPConnection(HOST, self._connection.port), self.ports)

    def close(self) -> None:
        self._connection.close()

    def run(self, sql: str, settings: Mapping[str, int | str]) -> Reply:
        self._connection.request("POST", "/?" + urlencode({"wait_end_of_query": 1, **settings}), sql.encode())
        return self._reply_to(sql)

    def export(self, sql: str, format_name: str) -> bytes:
        """Takes the answer as the server streams it."""
        self._connection.request("POST", "/", f"{sql} FORMAT {format_name}".encode())
        response, answer = self._connection.getresponse(), io.BytesIO()
        shutil.copyfileobj(response, answer)
        if response.status != http.HTTPStatus.OK:
            raise RaceError(f"Grainlog cannot run {sql}\n{answer.getvalue().decode()}")
        return answer.getvalue()

    def insert(self, file: Path, format_name: str) -> None:
        sql = f"INSERT INTO logs FORMAT {format_name}"
        size = {"Content-Length": str(file.stat().st_size)}
        self._connection.request("POST", "/?" + urlencode({"query": sql}), headers=size)
        with file.open("rb") as rows:
            self._connection.sock.sendfile(rows)
        self._reply_to(sql)

    def ingest(self, json_lines: bytes) -> None:
        self._connection.request("POST", "/ingest", json_lines, {"Content-Type": "application/x-ndjson"})
        response = self._connection.getresponse()
        receipt = response.read()
        if response.status != http.HTTPStatus.OK or json.loads(receipt)["rejected"]:
            raise RaceError(f"Grainlog does not take all rows: {receipt[:500].decode()}")

    def stop(self) -> None:
        """Returns once it has stopped cleanly."""
        os.kill(self.process_id, signal.SIGTERM)
        os.waitid(os.P_PID, self.process_id, os.WEXITED | os.WNOWAIT)

    def _reply_to(self, sql: str) -> Reply:
        response = self._connection.getresponse()
        body = response.read()
        if response.status != http.HTTPStatus.OK:
            raise RaceError(f"Grainlog cannot run {sql[:500]}\n{body.decode()}")
        return Reply(body, response.headers["X-ClickHouse-Summary"])

    def query(self, sql: str) -> bytes:
        return self.run(sql, {}).answer

    def load(self, files: LogFiles) -> None:
        with files.line_protocol.open("rb") as lines:
            self.send_lines(lines)

    def send_lines(self, lines: IO[bytes]) -> None:
        with socket.create_connection((HOST, self.ports["line"])) as sender:
            while chunk := lines.read(1 << 20):
                sender.sendall(chunk)
            sender.shutdown(socket.SHUT_WR)
            sender.recv(1)  # A clean close acknowledges the rows, and a reset raises.


@contextmanager
def run_grainlog(binary: Path, data: Path, *flags: str, wrapper: Sequence[str] = ()) -> Iterator[Grainlog]:
    ports: dict[str, int] = {}
    listeners = ("native", "http", "line")
    command = [str(binary.resolve()), "serve", f"--data={data}", *(f"--{name}={HOST}:0" for name in listeners)]
    with subprocess.Popen(
        [*wrapper, *command, PATIENCE, "--log-level=warn", *flags], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            for line in process.stdout or ():
                match line.split():
                    case [name, address] if name in listeners:
                        ports[name] = int(address.rpartition(":")[2])
                if len(ports) == len(listeners):
                    break
            else:
                raise RaceError(f"{binary} did not start")
            with closing(http.client.HTTPConnection(HOST, ports["http"])) as connection:
                yield Grainlog(process.pid, connection, ports)
        finally:
            process.kill()
