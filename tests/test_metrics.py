"""What /metrics measures and whom it tells, and the rules that come with it."""

import json
import re
import subprocess
import time

import pytest
from conftest import Refusal, program, wait_until
from prometheus_client.parser import text_string_to_metric_families
from serving import ROOT
from stores import fill, run, send_lines, sql
from teams import PASSWORD, As

pytest_plugins = ["receivers", "stores", "teams"]

RULES = ROOT / "deploy/prometheus/rules.yml"


class Metrics:
    def __init__(self, server, headers=None):
        self.text = server.request("GET", "/metrics", headers=headers).decode()
        self.families = list(text_string_to_metric_families(self.text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, **labels):
        """`None` if there is no such series."""
        found = [s.value for s in self.samples if s.name == f"grainlog_{name}" and labels.items() <= s.labels.items()]
        return sum(found) if found else None


def promtool(*arguments, **options):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_are_sound_and_each_has_a_case():
    cases = RULES.with_name("rules_test.yml")
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", cases)
    assert set(re.findall(r"- alert: (\w+)", RULES.read_text())) == set(
        re.findall(r"- alertname: (\w+)", cases.read_text())
    )


def test_a_server_has_each_series_that_a_rule_names_and_the_manual_each_of_its_own(start, url, tmp_path):
    server = start("--store", url)
    send_lines(server, 'a"b\\\\c n=1i\n')
    run("backup", "--store", url, "--to", tmp_path / "backups")
    server.stop()
    server = start("--store", url)
    wait_until(lambda: Metrics(server)("last_backup_age_seconds") is not None)
    metrics = Metrics(server)
    promtool("check", "metrics", input=metrics.text)

    selectors = re.findall(r'grainlog_(\w+)(?:\{(\w+)="(\w+)"\})?', RULES.read_text())
    assert len(selectors) > 15
    assert [name for name, key, value in selectors if metrics(name, **({key: value} if key else {})) is None] == []
    rows = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs/monitoring.md").read_text().partition("## Metrics")[2], re.MULTILINE
    )
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == set(re.findall(r"# TYPE grainlog_(\w+)", metrics.text))


def test_a_query_is_counted_at_the_time_that_its_log_gives(start):
    server = start()
    sql(server, "CREATE TABLE t (n UInt64) ORDER BY n")
    for rows in [1, 1000, 3_000_000]:
        sql(server, f"SELECT sum(number % 7) FROM numbers({rows})")
    with pytest.raises(Refusal):
        sql(server, "SELECT missing FROM t")
    metrics = Metrics(server)
    logged = "SELECT sum(query_duration_ms) FROM system.query_log WHERE query_kind = 'Select'"
    # The log has whole milliseconds.
    assert metrics("query_duration_seconds_sum", kind="select") * 1000 == pytest.approx(
        float(sql(server, logged)), abs=4
    )
    assert [metrics("query_duration_seconds_count", kind=kind) for kind in ["select", "other"]] == [4, 1]
    assert metrics("query_duration_seconds_bucket", kind="select", le="+Inf") == 4


def test_writes_of_every_route_are_timed_and_their_failures_counted(start, tmp_path):
    server, file = start(), tmp_path / "app.log"
    file.write_text("hello\n")
    load = ["import", file, "--port", server.native]
    for count, write in enumerate(
        [
            lambda: send_lines(server, "logs n=1i\n"),
            lambda: server.request("POST", "/ingest", b'{"n": 2}'),
            lambda: server.request("POST", "/_bulk", b'{"index": {"_index": "logs"}}\n{"n": 3}\n'),
            lambda: sql(server, "INSERT INTO logs (ts, n) VALUES (now(), 4)"),
            lambda: run(*load),
        ],
        start=1,
    ):
        write()
        assert Metrics(server)("write_duration_seconds_count") == count
    assert Metrics(server)("write_duration_seconds_sum") > 0
    assert Metrics(server)("failed_writes_total") == 0

    for count, (target, body) in enumerate(
        [
            ("/", b"INSERT INTO logs (ts, n) VALUES (now(), 'text')"),
            ("/", b"INSERT INTO missing VALUES (1)"),
            ("/ingest?database=missing", b"hello"),
            ("/ingest?timezone=nowhere", b"hello"),
            ("/v1/logs", b"with no Content-Type"),
            ("/loki/api/v1/push", b"\xff\xff\xff"),
        ],
        start=1,
    ):
        with pytest.raises(Refusal):
            server.request("POST", target, body)
        assert [Metrics(server)("failed_writes_total", cause=cause) for cause in ["sender", "server"]] == [count, 0]
    assert Metrics(server)("write_duration_seconds_count") == 5


def test_unflushed_rows_and_parts_that_wait_for_a_merge(start):
    server = start()
    sql(server, "CREATE TABLE t (n UInt64) ORDER BY n")
    sql(server, "SYSTEM STOP MERGES t")
    for parts in range(1, 71):
        sql(server, "INSERT INTO t SELECT number FROM numbers(1000)")
        unflushed = Metrics(server)("unflushed_bytes")
        sql(server, "SYSTEM FLUSH TABLE t")
        metrics = Metrics(server)
        assert unflushed - metrics("unflushed_bytes") >= 8000 or parts > 1
        assert metrics("merge_backlog_parts", table="t") == (parts if parts >= 6 else 0)
    sql(server, "SYSTEM START MERGES t")
    wait_until(lambda: Metrics(server)("merge_backlog_parts", table="t") == 0)


def test_the_age_is_of_the_last_backup_that_was_whole(start, tmp_path):
    server = start()
    send_lines(server, "t n=1i\n")
    (tmp_path / "other use").mkdir()
    (tmp_path / "other use/file").touch()
    run("backup", "--data", server.data, "--to", tmp_path / "other use", fails=True)
    assert Metrics(server)("last_backup_age_seconds") is None

    began = int(time.time())
    run("backup", "--data", server.data, "--to", tmp_path / "backups")
    server.stop()
    server = start(data=server.data)
    wait_until(lambda: Metrics(server)("last_backup_age_seconds") >= 1)
    assert Metrics(server)("last_backup_age_seconds") <= time.time() - began


def test_a_cache_counts_its_misses_and_what_it_drops(start, url):
    server = start("--store", url)
    fill(server, 100_000)
    server.stop()
    query = "SELECT max(id), max(message) FROM logs"
    for size, limit, evicts in [("1GiB", 1 << 30, False), ("1MiB", 1 << 20, True)]:
        server = start("--store", url, "--cache-size", size)
        sql(server, query)
        cold = Metrics(server)
        sql(server, query)
        warm = Metrics(server)
        assert cold("cache_misses_total") > 0
        assert (warm("cache_misses_total") > cold("cache_misses_total")) == evicts
        assert (warm("cache_evicted_bytes_total") > 0) == evicts
        assert 0 < warm("cache_bytes") <= warm("cache_limit_bytes") <= limit
        assert warm("disk_free_bytes") > 0
        assert (warm("store_failed_requests_total"), warm("store_writable")) == (0, 1)
        server.stop()


def test_alerts_are_counted_and_so_is_what_a_receiver_does_not_take(start, webhook):
    webhook.answer = lambda body: 503
    server = start("--alert-webhook", webhook.url)
    sql(server, "CREATE ALERT always EVERY 1 HOUR AS SELECT 1")
    wait_until(lambda: Metrics(server)("alert_failed_deliveries_total") > 1)
    metrics = Metrics(server)
    assert [metrics("alerts"), metrics("alerts", state="firing"), metrics("alert_notices_queued")] == [1, 1, 1]
    webhook.answer = lambda body: 200
    wait_until(lambda: Metrics(server)("alert_notices_queued") == 0)
    assert Metrics(server)("alert_notices_lost_total") == 0


def test_nobody_is_told_of_tables_or_rows_that_are_not_theirs(start, users):
    def seen_by(name):
        return Metrics(server, {"X-ClickHouse-User": name, "X-ClickHouse-Key": PASSWORD})

    users.set("scraper", "read")
    users.set("team", "admin", "--only", "default.ours")
    users.set("tenant", "read", "--rows", "n:1")
    users.set("shipper", "ingest")
    server = start(*users.flags)
    root = As(server, "root")
    root.ask("/ingest?table=ours", '{"n": 1}\n{"n": 2}')
    root.sql("SYSTEM FLUSH TABLE ours")
    confined = ["team", "tenant", "shipper"]
    before = {name: seen_by(name).text for name in confined}

    root.sql(
        "CREATE TABLE theirs (n UInt64) ORDER BY tuple()", "INSERT INTO theirs SELECT rand64() FROM numbers(20000)"
    )
    root.sql("SYSTEM FLUSH TABLE theirs", "CREATE ALERT always EVERY 1 HOUR AS SELECT 1")
    assert root.ask("/write", "not a line").status == 400
    max(server.data.rglob("*.part"), key=lambda part: part.stat().st_size).write_bytes(b"damaged")
    root.refusal("SELECT sum(n) FROM theirs", "CORRUPTED_DATA")

    assert {name: seen_by(name).text for name in confined} == before
    team, scraper = seen_by("team"), seen_by("scraper")
    assert {sample.labels.get("table") for sample in team.samples if sample.name != "grainlog_build_info"} == {"ours"}
    assert (team("table_rows"), scraper("table_rows"), scraper("damaged_parts")) == (2, 20002, 1)
    for name in ["tenant", "shipper"]:
        assert [sample.name for sample in seen_by(name).samples] == ["grainlog_build_info"]
    assert server.request("GET", "/ready") == b"degraded\nParts that are damaged: some\n"
    assert json.loads(server.request("GET", "/health")).keys() == {"name", "status", "version"}
