"""What goes wrong, or goes away, is told: to the sender, in the log, in the metrics and at /ready."""

import json
import os
import subprocess
from contextlib import closing
from http.client import HTTPConnection

import pytest
from conftest import BINARY, PATIENCE, Refusal, Server


@pytest.fixture
def server(tmp_path):
    with (tmp_path / "log").open("w") as log:
        server = Server(tmp_path / "data", "--retention", "30d", stderr=log)
    server.log = (tmp_path / "log").read_text
    server.metrics = lambda: server.request("GET", "/metrics").decode()
    yield server
    server.stop()


def flip_a_bit(part):
    with part.open("r+b") as file:
        file.seek(50_000)
        byte = file.read(1)[0]
        file.seek(50_000)
        file.write(bytes([byte ^ 1]))


@pytest.mark.parametrize("damage", [flip_a_bit, lambda part: os.truncate(part, 4096)], ids=["flipped", "cut short"])
def test_a_damaged_part_is_told_and_costs_only_its_table(server, damage):
    server.post("CREATE TABLE t (n UInt64) ORDER BY tuple()")
    server.post("INSERT INTO t SELECT rand64() FROM numbers(20000)")
    server.post("SYSTEM FLUSH TABLE t")
    [part] = server.data.rglob("*.part")
    damage(part)
    for _ in range(2):
        with pytest.raises(Refusal, match=f"500 .*{part} is damaged"):
            server.post("SELECT sum(n) FROM t")

    assert server.log().count(f"{part} is damaged") == 1
    assert "\ngrainlog_damaged_parts 1\n" in server.metrics()
    assert 'grainlog_table_readable{database="default",table="t"} 0' in server.metrics()
    assert server.request("GET", "/ready") == b"degraded\nParts that are damaged: 1\n"
    server.post("DROP TABLE t")
    assert server.request("GET", "/ready") == b"ready\n"


def test_rows_that_arrive_expired_are_told(server, tmp_path):
    rows = '{"ts":"2020-01-01T00:00:00Z","message":"old"}\n' * 2 + '{"ts":"2200-01-01T00:00:00Z","message":"new"}\n'
    assert json.loads(server.request("POST", "/ingest", rows))["expired"] == 2
    (tmp_path / "old.jsonl").write_text(rows)
    command = [BINARY, "import", tmp_path / "old.jsonl", "--port", str(server.native)]
    assert "2 rows had already expired" in subprocess.check_output(command, text=True, timeout=PATIENCE)
    server.post("INSERT INTO logs (ts) VALUES ('2020-01-01')")

    assert 'grainlog_expired_on_arrival_rows_total{database="default",table="logs"} 5' in server.metrics()
    assert server.log().count("past the table's TTL") == 1


def test_a_removal_says_how_many_rows_it_took(server):
    server.post("CREATE TABLE t (n UInt64) PARTITION BY n % 2 ORDER BY n")
    server.post("INSERT INTO t SELECT number FROM numbers(100)")
    removals = {"DELETE FROM t WHERE n < 10": 10, "ALTER TABLE t DROP PARTITION 1": 45, "TRUNCATE t": 45}
    for sql, rows in removals.items():
        with closing(HTTPConnection("127.0.0.1", server.http, timeout=PATIENCE)) as connection:
            connection.request("POST", "/", sql)
            assert json.loads(connection.getresponse().headers["X-ClickHouse-Summary"])["written_rows"] == str(rows)
    assert server.log().count("Removed rows") == 3


def test_a_request_that_one_table_refuses_is_stored_in_none(server):
    server.post("CREATE TABLE m (ts DateTime, n Int64) PARTITION BY n ORDER BY ts")
    lines = "a n=1i\n" + "".join(f"m n={n}i\n" for n in range(10_001)) + "z n=1i\n"
    for _ in range(4):
        with pytest.raises(Refusal, match="partitions"):
            server.request("POST", "/write", lines)
    assert [server.post(f"SELECT count() FROM {table}") for table in "amz"] == [b"0\n"] * 3
