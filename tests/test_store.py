"""One server whose tables are in an object store."""

import json
import re
import shutil
import time

import pytest
from conftest import Refusal, wait_until
from stores import Ledger, fill, kill, log_of, refused_start, run, sql

pytest_plugins = ["stores"]

QUERIES = [
    "SELECT * FROM logs ORDER BY ts DESC, n LIMIT 20",
    "SELECT * FROM logs WHERE hasToken(message, 'refused') ORDER BY ts DESC, n LIMIT 50",
    "SELECT n, message FROM logs WHERE ts < '2026-01-02 06:00:00' ORDER BY took DESC, n LIMIT 10 OFFSET 300",
    "SELECT * FROM logs WHERE id = hex(cityHash64(toUInt64(77777), 1))",
    "SELECT n, labels FROM logs WHERE note = 'rare' AND labels['zone'] = '1'",
    "SELECT service, count(), sum(n), argMax(id, n), uniqExact(message) FROM logs GROUP BY service ORDER BY service",
    "SELECT sum(cityHash64(id, message)) FROM logs WHERE n % 7 != 3",
]


def answers(server):
    return [sql(server, query) for query in QUERIES]


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def parts_in(folder):
    return {file.name.split(".")[0] for file in (folder / "files").iterdir()}


def test_an_acknowledged_row_survives_the_loss_of_the_disk(start, url):
    server, ledger = start("--store", url), Ledger()
    ledger.send(server)
    for statement in ("SELECT 1", "SYSTEM FLUSH TABLE t", "OPTIMIZE TABLE t FINAL"):
        with ledger.sending(server, server):
            time.sleep(0.3)
            sql(server, statement)
            kill(server)
        shutil.rmtree(server.data)
        server = start("--store", url, data=server.data)
        ledger.audit(server)


def test_a_cache_of_any_size_gives_the_answers_of_a_local_disk(start, url):
    local, server = start(), start("--store", url, "--cache-size", "1MiB")
    fill(local)
    fill(server)
    assert int(sql(server, "SELECT sum(bytes_on_disk) FROM system.parts")) > 3 << 20
    expected = answers(local)
    assert answers(server) == expected
    assert bytes_in(server.data) <= 1 << 20
    server.stop()
    for query, answer in zip(QUERIES, expected, strict=True):
        cold = start("--store", url)
        assert sql(cold, query) == answer
        kill(cold)


def test_the_cache_outlives_a_restart_and_its_damage_costs_nothing(start, url):
    def gets():
        return int(sql(server, "SELECT sum(store_requests) FROM system.query_log"))

    server = start("--store", url)
    fill(server, 50_000)
    expected = answers(server)
    server.stop()
    server = start("--store", url, data=server.data)
    assert (answers(server), gets()) == (expected, 0)
    server.stop()
    for patch in (server.data / "cache").iterdir():
        patch.write_bytes(bytes(patch.stat().st_size))
    server = start("--store", url, data=server.data)
    assert answers(server) == expected
    assert gets() > 0
    assert server.request("GET", "/ready") == b"ready\n"


def test_a_start_reads_no_part_and_a_cold_query_little_of_one(start, url, relay):
    server = start("--store", url)
    fill(server)
    server.stop()
    relay.requests.clear()
    server = start("--store", url)
    server.request("GET", "/metrics")
    stored = int(sql(server, "SELECT total_bytes FROM system.tables WHERE name = 'logs'"))
    assert not any("/files/" in request.target for request in relay.requests)
    sql(server, "SELECT * FROM logs WHERE service = 'svc1' ORDER BY ts DESC LIMIT 10", query_id="cold")
    fetched = [request.fetched_bytes for request in relay.requests if "/files/" in request.target]
    logged = sql(server, "SELECT store_requests, store_bytes, nodes_used FROM system.query_log WHERE query_id = 'cold'")
    assert logged == f"{len(fetched)}\t{sum(fetched)}\t1"
    assert len(fetched) < 30
    assert sum(fetched) < stored / 4


def test_an_idle_server_makes_at_most_a_request_a_second(start, url, relay):
    server = start("--store", url)
    Ledger().send(server)
    sql(server, "SYSTEM FLUSH TABLE t")
    wait_until(lambda: any("files" in request.target and "list-type" in request.target for request in relay.requests))
    began, before = time.monotonic(), len(relay.requests)
    time.sleep(4)
    assert len(relay.requests) - before <= time.monotonic() - began + 1


def test_throttling_and_lost_replies_cost_no_row(start, url, relay):
    server, ledger = start("--store", url, "--cache-size", "1MiB"), Ledger()
    relay.throttled = relay.unanswered = 0.1
    for _ in range(3):
        assert all(ledger.send(server) for _ in range(10))
        sql(server, "OPTIMIZE TABLE t FINAL")
    kill(server)
    ledger.audit(start("--store", url))


def test_an_outage_is_refused_with_503_and_leaves_no_trace(start, url, relay):
    server, ledger = start("--store", url), Ledger()
    fill(server, 20_000)
    server.stop()
    server = start("--store", url)
    assert ledger.send(server)
    relay.throttled = 1
    with pytest.raises(Refusal, match=r"^503 .*S3_ERROR"):
        sql(server, QUERIES[0])
    with pytest.raises(Refusal, match=r"^503 .*S3_ERROR"):
        sql(server, "INSERT INTO t (batch, i) VALUES (-1, 0)")
    assert not ledger.send(server)
    with pytest.raises(Refusal, match=r"^503 not ready"):
        server.request("GET", "/ready")
    metrics = server.request("GET", "/metrics")
    assert b"\ngrainlog_store_writable 0\n" in metrics
    assert re.search(rb"\ngrainlog_store_failed_requests_total [1-9]", metrics)
    assert b'\ngrainlog_failed_writes_total{cause="server"} 2\n' in metrics
    ledger.audit(server)
    relay.throttled = 0
    wait_until(lambda: ledger.send(server))
    ledger.audit(server)
    assert len(sql(server, QUERIES[0]).splitlines()) == 20
    assert server.request("GET", "/ready") == b"ready\n"
    assert "damaged" not in log_of(server)


def test_a_store_that_ignores_conditions_is_refused(tmp_path, url, relay):
    relay.drops_conditions = True
    assert "ignores the condition" in refused_start(tmp_path / "data", "--store", url)


def test_a_second_server_takes_over_from_a_busy_one_which_says_why(start, url):
    first, ledger = start("--store", url), Ledger()
    ledger.send(first)
    with ledger.sending(first, first, first):
        second = start("--store", url)
    assert not ledger.send(first)
    with pytest.raises(Refusal, match=r"^503 .*the store over"):
        sql(first, "INSERT INTO t (batch, i) VALUES (-1, 0)")
    assert ledger.send(second)
    ledger.audit(second)
    wait_until(lambda: "the store over" in log_of(first))
    wait_until(lambda: [sql(server, "SELECT is_writer FROM system.nodes") for server in (first, second)] == ["0", "1"])


def test_a_folder_moves_up_and_then_belongs_to_its_store(start, new_url):
    local, ledger, url, other = start(), Ledger(), new_url(), new_url()
    fill(local, 20_000)
    expected = answers(local)
    ledger.send(local)
    kill(local)
    copy = shutil.copytree(local.data, local.data.with_name("copy"))
    moved = start("--store", url, data=local.data)
    assert not (local.data / "tables").exists()
    kill(moved)
    # As after a crash between the commit and the removal of the local tables.
    shutil.copytree(copy, local.data, dirs_exist_ok=True)
    start("--store", url, data=local.data).stop()
    assert not (local.data / "tables").exists()
    elsewhere = start("--store", url)
    assert answers(elsewhere) == expected
    assert f"belongs to the store {url}" in refused_start(local.data, "--store", other)
    assert f"is the cache of the store {url}" in refused_start(local.data)
    assert "is the cache of" in run("query", "SELECT 1", "--data", local.data, fails=True)
    assert "have tables" in refused_start(copy, "--store", url)
    assert (copy / "catalog").exists()
    assert ledger.send(elsewhere)
    ledger.audit(elsewhere)


def test_tables_that_have_lost_their_catalog_are_not_taken_for_a_cache(start, url):
    local = start()
    Ledger().send(local)
    local.stop()
    (local.data / "catalog").unlink()
    assert "has no file `catalog`" in refused_start(local.data, "--store", url)
    assert list((local.data / "tables").rglob("*.part"))


def test_rows_that_are_removed_leave_the_store_and_the_cache(start, tmp_path):
    folder, secret = tmp_path / "store", b"hunter2"
    server = start("--store", folder.as_uri())
    sql(server, "CREATE TABLE t (ts DateTime, s String) ENGINE = MergeTree ORDER BY ts TTL ts + INTERVAL 1 DAY")
    sql(server, "INSERT INTO t VALUES (now(), 'hunter2'), (now(), 'kept'), ('2001-01-01 00:00:00', 'old')")
    sql(server, "ALTER TABLE t ADD COLUMN n UInt8 DEFAULT 7")
    sql(server, "DELETE FROM t WHERE s = 'hunter2'")
    sql(server, "OPTIMIZE TABLE t FINAL")

    def is_anywhere():
        try:
            files = [file for place in (folder, server.data) for file in place.rglob("*") if file.is_file()]
            return any(secret in file.read_bytes() for file in files)
        except FileNotFoundError:
            return True

    wait_until(lambda: not is_anywhere() and len(parts_in(folder)) == 1)
    assert not any(file.stat().st_mode & 0o007 for file in [folder, *folder.rglob("*"), *server.data.rglob("*")])
    kill(server)
    assert sql(start("--store", folder.as_uri()), "SELECT s, n FROM t") == "kept\t7"


def test_max_disk_caps_the_store(start, url):
    server = start("--store", url)
    fill(server, 100_000)
    server.stop()
    server = start("--store", url, "--max-disk", "1MiB")
    wait_until(lambda: sql(server, "SELECT min(toDate(ts)), count() FROM logs") == "2026-01-02\t50000")


def test_an_import_resumes_from_its_marks(start, url, tmp_path):
    file = tmp_path / "app.jsonl"
    for total in (3, 5):
        file.write_text("".join(json.dumps({"n": n}) + "\n" for n in range(total)))
        server = start("--store", url)
        run("import", file, "--host", "127.0.0.1", "--port", server.native)
        assert sql(server, "SELECT count(), uniqExact(n) FROM logs") == f"{total}\t{total}"
        kill(server)


def test_backups_go_from_and_to_stores_beside_a_server(start, new_url, tmp_path):
    url, backups, restored, ledger = new_url(), new_url(), new_url(), Ledger()
    server = start("--store", url)
    fill(server, 20_000)
    ledger.send(server)
    assert "backup 1" in run("backup", "--data", server.data, "--to", backups)
    ledger.send(server)
    assert "Removed 1 older" in run("backup", "--store", url, "--to", backups, "--keep", "1")
    assert run("check", "--backups", backups).endswith("no damage.\n")
    assert run("check", "--data", server.data).endswith("no damage.\n")
    assert "A server is using" in run("restore", "--from", backups, "--store", url, fails=True)
    assert "ftp:// is unknown" in run("backup", "--store", url, "--to", "ftp://logs/x", fails=True)
    run("restore", "--from", backups, "--store", restored)
    run("restore", "--from", backups, "--data", tmp_path / "folder")
    for copy in (start("--store", restored), start(data=tmp_path / "folder")):
        assert answers(copy) == answers(server)
        ledger.audit(copy)
    assert ledger.send(server)


def test_a_backup_cannot_take_a_servers_store_over(start, url, relay):
    server = start("--store", url)
    assert "holds a server's tables" in run("backup", "--store", url, "--to", url, fails=True)
    assert Ledger().send(server)


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[::-1])])
def test_a_part_that_the_store_has_lost_is_damage_and_can_be_set_aside(start, tmp_path, harm):
    folder = tmp_path / "store"
    server = start("--store", folder.as_uri())
    fill(server, 20_000)
    server.stop()
    # One for each partition, and a small one of the audit log.
    wait_until(lambda: len(parts_in(folder)) == 3)
    harm(max((folder / "files").iterdir(), key=lambda file: file.stat().st_size))
    server = start("--store", folder.as_uri())
    with pytest.raises(Refusal, match=r"^500 .*\.part"):
        sql(server, QUERIES[-1])
    assert "There is damage" in run("check", "--store", folder.as_uri(), fails=True)
    assert "A server is using" in run("check", "--store", folder.as_uri(), "--set-aside", fails=True)
    server.stop()
    assert "10,000 rows" in run("check", "--store", folder.as_uri(), "--set-aside")
    assert sql(start("--store", folder.as_uri()), "SELECT count(), count(id) FROM logs") == "10000\t10000"
