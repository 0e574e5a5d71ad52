"""A real disk that fills up: a small tmpfs, in a mount namespace of the server's own."""

import itertools
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from clickhouse_driver.errors import ServerException
from conftest import PATIENCE, Refusal, Server, wait_until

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


def on_small_disk(folder, *flags, **options):
    if not shutil.which("unshare") or subprocess.run([*MOUNT, folder, "true"]).returncode:
        pytest.skip("this system gives users no mount namespace")
    server = Server(folder, *flags, wrapper=[*MOUNT, folder], **options)
    wait_until((inside(server, folder) / "reserve").exists)
    return server


def inside(server, folder):
    return Path(f"/proc/{server.process.pid}/root{folder}")


def test_a_full_disk_refuses_writes_says_so_serves_reads_and_recovers(tmp_path):
    (tmp_path / "data").mkdir()
    with (tmp_path / "log").open("w") as log:
        server = on_small_disk(tmp_path / "data", stderr=log)
    try:
        with server.client() as client:
            client.execute("CREATE TABLE ballast (n UInt64) ENGINE = MergeTree ORDER BY n")
            written = fill(client, 20_000) + fill(client, 100)
            with pytest.raises(OSError, match="No space"):
                (inside(server, server.data) / "another program").write_bytes(bytes(1 << 20))
            with pytest.raises(OSError, match=r"reset|not connected"):
                send(server, b"logs n=1i\n")
            assert client.execute("SELECT count(), uniqExact(n) FROM ballast") == [(written, written)]
            with pytest.raises(Refusal, match="503 not ready\nThe disk is full"):
                server.request("GET", "/ready")
            metrics = server.request("GET", "/metrics")
            assert b"\ngrainlog_disk_full 1\n" in metrics
            assert b'\ngrainlog_failed_writes_total{cause="server"} 3\n' in metrics
            assert "The disk is full" in (tmp_path / "log").read_text()

            client.execute("TRUNCATE TABLE ballast")
            send(server, b"logs n=2i\n")
            assert client.execute("SELECT n FROM logs") == [(2,)]
            assert server.request("GET", "/ready") == b"ready\n"
        server.stop()
    finally:
        server.process.kill()


def test_the_cap_and_drop_partition_get_out_of_a_disk_that_writes_have_filled(tmp_path):
    server = on_small_disk(tmp_path, "--max-disk", "1500KB")
    try:
        days = "SELECT groupArray(day) FROM (SELECT DISTINCT toUInt32(ts) DIV 86400 AS day FROM logs ORDER BY day)"

        def is_taken(day):
            lines = "".join(f'logs message="{os.urandom(50).hex()}" {day * 86_400 * 10**9}\n' for _ in range(2000))
            try:
                server.request("POST", "/write", lines)
            except Refusal as refusal:
                if not str(refusal).startswith("503"):
                    raise
                return False
            return True

        for day in range(20_000, 20_040):
            wait_until(lambda day=day: is_taken(day))
        wait_until(lambda: int(server.post("SELECT sum(bytes_on_disk) FROM system.parts")) <= 1_500_000)
        kept = json.loads(server.post(days))
        assert len(kept) > 4
        assert kept == list(range(kept[0], 20_040))

        wait_until(lambda: is_taken(20_040))
        with pytest.raises(OSError, match="No space"):
            (inside(server, tmp_path) / "another program").write_bytes(bytes(4 << 20))
        server.post("ALTER TABLE logs DROP PARTITION 20241112")
        assert json.loads(server.post(days))[-2:] == [20_038, 20_040]
    finally:
        server.process.kill()
