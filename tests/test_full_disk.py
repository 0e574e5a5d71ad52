"""A real disk that fills up: a small tmpfs, in a mount namespace of the server's own."""

import itertools
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from clickhouse_driver.errors import ServerException
from conftest import PATIENCE, Server, wait_until

NOT_ENOUGH_SPACE = 243
MOUNT = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=4m none "$0" && exec "$@"']


def send(server, lines):
    with socket.create_connection(("127.0.0.1", server.line), timeout=PATIENCE) as sender:
        sender.sendall(lines)
        sender.shutdown(socket.SHUT_WR)
        sender.recv(1)


def fill(client, rows):
    """Writes until the disk refuses, and returns how many rows it took."""
    for write in itertools.count():
        try:
            client.execute(f"INSERT INTO ballast SELECT rand64() FROM numbers({rows})")
        except ServerException as error:
            if error.code != NOT_ENOUGH_SPACE or "No space left on device" not in error.message:
                raise
            return write * rows


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*MOUNT, tmp_path, "true"]).returncode:
        pytest.skip("this system gives users no mount namespace")
    server = Server(tmp_path, wrapper=[*MOUNT, tmp_path])
    try:
        with server.client() as client:
            wait_until(Path(f"/proc/{server.process.pid}/root{tmp_path}/reserve").exists)
            client.execute("CREATE TABLE ballast (n UInt64) ENGINE = MergeTree ORDER BY n")
            written = fill(client, 20_000) + fill(client, 100)
            with pytest.raises(ConnectionError):
                send(server, b"logs n=1i\n")
            assert client.execute("SELECT count(), uniqExact(n) FROM ballast") == [(written, written)]

            client.execute("TRUNCATE TABLE ballast")
            send(server, b"logs n=2i\n")
            assert client.execute("SELECT n FROM logs") == [(2,)]
        server.stop()
    finally:
        server.process.kill()
