"""Materialized views in the real server: every route, SIGKILL, backups and clusters."""

import json
import random
import time

import pytest
from conftest import Refusal, wait_until
from stores import Ledger, kill, run, send_lines, sql

pytest_plugins = ["stores"]

EVERY_BATCH = "SELECT batch, count(), sum(i) FROM {} GROUP BY batch ORDER BY batch"
EVERY_SUM = "SELECT batch, sum(rows), sum(total) FROM sums GROUP BY batch ORDER BY batch"


def make_views(server, kept_in="t"):
    """The rows of `t` go to a copy, and from there to sums. If another table keeps them, `t` is a Null table."""
    sql(server, "CREATE TABLE t (batch Int64, i Int64) ENGINE = MergeTree ORDER BY batch")
    if kept_in != "t":
        sql(server, "RENAME TABLE t TO kept")
        sql(server, "CREATE TABLE t AS kept ENGINE = Null")
        sql(server, "CREATE MATERIALIZED VIEW keeper TO kept AS SELECT batch, i FROM t")
    sql(server, "CREATE MATERIALIZED VIEW copy ORDER BY i AS SELECT batch, i FROM t")
    sql(
        server,
        "CREATE MATERIALIZED VIEW sums ENGINE = SummingMergeTree ORDER BY batch "
        "AS SELECT batch, count() AS rows, sum(i) AS total FROM copy GROUP BY batch",
    )


def assert_views_agree(server, source="t"):
    batches = sql(server, EVERY_BATCH.format(source))
    assert batches
    assert sql(server, EVERY_BATCH.format("copy")) == batches
    assert sql(server, EVERY_SUM) == batches


@pytest.mark.parametrize("place", ["disk", "store"])
@pytest.mark.parametrize("kept_in", ["t", "kept"])
def test_a_view_has_each_row_once_through_kills(start, url, place, kept_in):
    flags = ("--store", url) if place == "store" else ()
    server, ledger, times = start(*flags), Ledger(), random.Random(7)
    make_views(server, kept_in)
    for _ in range(3 if flags else 8):
        earlier = len(ledger.acknowledged)
        with ledger.sending(*[server] * 4):
            wait_until(lambda earlier=earlier: len(ledger.acknowledged) > earlier + 4)
            time.sleep(times.random() / 5)
            kill(server)
        # With a store, the disk is lost too.
        server = start(*flags, data=None if flags else server.data)
        assert_views_agree(server, kept_in)
        stored = sql(server, f"SELECT batch FROM {kept_in} GROUP BY batch HAVING count() = uniqExact(i)").split()
        assert ledger.acknowledged <= set(map(int, stored))


def test_a_backup_beside_writers_has_views_that_agree_and_go_on(start, tmp_path):
    server, ledger = start(), Ledger()
    make_views(server)
    with ledger.sending(*[server] * 4):
        wait_until(lambda: len(ledger.acknowledged) > 8)
        run("backup", "--data", server.data, "--to", tmp_path / "backups")
    run("restore", "--from", tmp_path / "backups", "--data", tmp_path / "restored")
    restored = start(data=tmp_path / "restored")
    assert ledger.send(restored)
    assert_views_agree(restored)


def test_a_view_sees_every_route_through_a_follower(start, url, tmp_path):
    writer, node = (start("--store", url, "--cluster", "127.0.0.1:0") for _ in range(2))
    wait_until(lambda: sql(node, "SELECT count(), sum(is_writer) FROM system.nodes") == "2\t1")
    make_views(node)
    sql(node, "INSERT INTO t VALUES (1, 1)")
    node.post("INSERT INTO t FORMAT JSONEachRow", '{"batch": 2, "i": 2}')
    send_lines(node, "t batch=3i,i=3i\n")
    node.request("POST", "/ingest?table=t&format=json", '{"batch": 4, "i": 4}')
    (tmp_path / "app.jsonl").write_text('{"batch": 5, "i": 5}\n')
    push = {"streams": [{"stream": {"batch": "6", "i": "6"}, "values": [["1767225600000000000", "once"]]}]}
    # The second time, each is known to be stored.
    for each in (node, writer):
        run("import", tmp_path / "app.jsonl", "--table", "t", "--host", "127.0.0.1", "--port", each.native)
        each.request("POST", "/loki/api/v1/push?table=t", json.dumps(push), {"Content-Type": "application/json"})
    assert sql(node, EVERY_SUM) == "\n".join(f"{n}\t1\t{n}" for n in range(1, 7))
    assert_views_agree(node)


def test_a_line_that_import_reads_again_reaches_a_view_and_a_sum_once(start, tmp_path):
    server, file = start(), tmp_path / "app.jsonl"
    make_views(server)
    sql(server, "CREATE TABLE direct (batch Int64, i Int64) ENGINE = SummingMergeTree ORDER BY batch")
    for text in ('{"batch": 1, "i": 1}\n{"batch": 1, "i": 2}', '\n{"batch": 1, "i": 4}\n'):
        with file.open("a") as lines:
            lines.write(text)
        for table in ("t", "direct"):
            run("import", file, "--table", table, "--host", "127.0.0.1", "--port", server.native)
        sql(server, "OPTIMIZE TABLE direct")
    assert sql(server, EVERY_SUM) == "1\t3\t7"
    assert sql(server, "SELECT i FROM direct") == "7"
    assert_views_agree(server)


def test_a_senders_row_that_a_view_fails_on_is_stored_and_reported(start):
    server = start()
    sql(server, "CREATE TABLE t (n Int64) ORDER BY n")
    sql(server, "CREATE TABLE shares (share Int64) ORDER BY share")
    sql(server, "CREATE MATERIALIZED VIEW divider TO shares AS SELECT intDiv(12, n) AS share FROM t")
    send_lines(server, "".join(f"t n={n}i 1000000000\n" for n in (1, 2, 0, 3, 4)))
    assert sql(server, "SELECT (SELECT count() FROM t), groupArray(share) FROM (SELECT * FROM shares ORDER BY 1)") == (
        "5\t[3,4,6,12]"
    )
    rejected = "SELECT reason LIKE '%`divider`%', line LIKE '%\"n\":0%' FROM system.rejected_lines"
    assert sql(server, rejected) == "1\t1"

    sql(server, "DROP TABLE shares")
    send_lines(server, "t n=5i\n")
    assert sql(server, "SELECT count() FROM t") == "6"
    assert sql(server, "SELECT count() FROM system.rejected_lines WHERE reason LIKE '%has missed 1 rows%'") == "1"
    with pytest.raises(Refusal, match="divider"):
        sql(server, "INSERT INTO t (n) VALUES (6)")
    with pytest.raises(Refusal, match="is a view"):
        server.request("POST", "/ingest?table=divider&format=json", '{"share": 1}')
