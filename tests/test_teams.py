"""What a user who is limited to some tables, to some rows or to sending can do."""

import json
import subprocess

import pytest
from conftest import BINARY, PATIENCE, wait_until
from questdb import Sender, ServerTimestamp
from stores import log_of
from teams import PASSWORD, As, reload

pytest_plugins = ["stores", "teams"]

SHARED = (
    "CREATE TABLE logs (n UInt32, tenant String, message String, INDEX t tenant TYPE set(9)) "
    "ENGINE = MergeTree ORDER BY n SETTINGS index_granularity = 8"
)
# The first half of the rows are pay's.
FILL = "INSERT INTO logs SELECT number, if(number < 500, 'pay', 'hr'), 'paid' FROM numbers(1000)"
PAY = ("--rows", 'tenant:"pay"')


def test_a_team_runs_its_own_database_and_no_other(start, users):
    users.set("pay", "admin", "--only", "pay", "--only", "default.shared")
    server = start(*users.flags)
    root, pay = As(server, "root"), As(server, "pay")
    root.sql("CREATE DATABASE hr", "CREATE TABLE hr.t ORDER BY n AS SELECT 7 AS n", "CREATE TABLE shared AS hr.t")
    pay.sql("CREATE DATABASE pay", "CREATE TABLE pay.t AS shared", "INSERT INTO pay.t VALUES (1)")
    pay.sql("ALTER TABLE pay.t ADD COLUMN s String", "RENAME TABLE pay.t TO pay.u", "TRUNCATE shared")
    assert pay.sql("SHOW DATABASES") == "default\npay\nsystem"
    assert pay.sql("SELECT database, name FROM system.tables WHERE database != 'system'") == "default\tshared\npay\tu"
    for sql in [
        "INSERT INTO hr.t VALUES (1)",
        "CREATE TABLE mine AS shared",
        "CREATE DATABASE more",
        "DROP DATABASE default",
        "DROP TABLE IF EXISTS pay.u, hr.t",
        "RENAME TABLE hr.t TO pay.taken",
        "RENAME TABLE pay.u TO hr.planted",
        "EXCHANGE TABLES pay.u AND hr.t",
        "DELETE FROM hr.t WHERE 1",
        "ALTER TABLE hr.t ADD RULE r DROP WHERE 1",
        "OPTIMIZE TABLE hr.t",
        "SYSTEM STOP MERGES",
        "TRUNCATE system.rejected_lines",
        "SELECT * FROM system.audit_log",
        "CREATE MATERIALIZED VIEW pay.v TO hr.t AS SELECT n FROM pay.u",
        "CREATE VIEW pay.v AS SELECT * FROM hr.t",
        "CREATE VIEW pay.v AS SELECT * FROM system.query_log",
    ]:
        pay.refusal(sql)
    assert root.sql("SELECT (SELECT n FROM hr.t), (SELECT n FROM pay.u)") == "7\t1"


def test_a_shipper_adds_rows_and_reads_none(start, users, tmp_path):
    users.set("ship", "ingest", "--only", "default.app", "--only", "otel")
    server = start(*users.flags)
    root, ship = As(server, "root"), As(server, "ship")
    assert ship.ask("/ingest?table=app", '{"n": 1}\n').status == 200
    ship.sql("INSERT INTO app (ts, n) VALUES (now(), 2)", "CREATE DATABASE otel", "CREATE TABLE otel.t AS app")
    with ship.client() as client:
        client.execute("INSERT INTO app (n) VALUES", [(3,)])
    (tmp_path / "app.jsonl").write_text('{"n": 4}\n')
    login = ["--port", str(server.native), "--user", "ship", "--password", PASSWORD]
    for table, code in [("app", 0), ("app", 0), ("other", 1)]:
        command = [BINARY, "import", tmp_path / "app.jsonl", "--table", table, *login]
        assert subprocess.run(command, timeout=PATIENCE).returncode == code
    assert root.sql("SELECT groupArray(n) FROM (SELECT n FROM app ORDER BY n)") == "[1,2,3,4]"

    for sql in [
        "SELECT count() FROM app",
        "EXPLAIN SELECT * FROM app",
        "INSERT INTO otel.t SELECT * FROM app",
        "INSERT INTO app (n) VALUES ((SELECT max(n) FROM app))",
        "CREATE TABLE otel.u ORDER BY tuple() AS SELECT n FROM app",
        "CREATE VIEW otel.v AS SELECT 1 LIMIT (SELECT count() FROM app)",
        "DELETE FROM app WHERE 1",
    ]:
        ship.refusal(sql)
    assert ship.sql("SELECT total_rows, (SELECT count() FROM system.parts) FROM system.tables WHERE name = 'app'") == (
        "\\N\t0"
    )
    assert ship.ask("/ui/api/table", json.dumps({"database": "", "table": "app", "query": ""})).status == 403


@pytest.mark.parametrize("is_cluster", [False, True], ids=["alone", "through a follower"])
def test_rows_for_the_table_of_others_are_refused_and_cost_no_good_row(start, users, tmp_path, is_cluster):
    users.set("ship", "ingest", "--only", "default.app")
    users.set("other", "read", "--only", "default.other")
    users.set("app", "read", "--only", "default.app")
    cluster = ("--store", f"file://{tmp_path}/store", "--cluster", "127.0.0.1:0") if is_cluster else ()
    server = [start(*users.flags, *cluster) for _ in range(1 + is_cluster)][-1]
    root, ship = As(server, "root"), As(server, "ship")
    push = json.dumps({"streams": [{"stream": {}, "values": [["1767225600000000000", "a line"]]}]})
    for target, body in [
        ("/ingest?table=other", "a line\n"),
        ("/ingest?table=app&database=missing", "a line\n"),
        ("/write", "other n=1i\n"),
        ("/other/_doc", '{"n": 1}'),
        ("/_bulk", '{"index": {"_index": "other"}}\n{"n": 1}\n'),
    ]:
        reply = ship.ask(target, body)
        assert reply.status == 403, f"{target}: {reply.text}"
        assert "is limited to default.app" in reply.text, f"{target}: {reply.text}"
    headers = {"Authorization": f"Bearer ship:{PASSWORD}", "Content-Type": "application/json"}
    with pytest.raises(Exception, match=r"403.*is limited to"):
        server.request("POST", "/loki/api/v1/push", push, headers)

    assert "partial write" in ship.ask("/write", "other n=1i\napp n=2i\napp n=\n").text
    assert root.sql("SELECT name, (SELECT n FROM app) FROM system.tables WHERE database = 'default'") == "app\t2"
    lines = "SELECT DISTINCT line FROM system.rejected_lines"
    assert (As(server, "app").sql(lines), As(server, "other").sql(lines), ship.sql(lines)) == ("app n=", "", "")
    assert "other n=1i" in root.sql(lines)


def test_a_row_filter_holds_in_every_read_and_under_every_setting(start, users):
    users.set("pay", "admin", *PAY)
    server = start(*users.flags)
    root, pay = As(server, "root"), As(server, "pay")
    root.sql(SHARED, FILL, "SYSTEM FLUSH TABLE logs", "CREATE VIEW everything AS SELECT * FROM logs")
    for sql in [
        "SELECT count() FROM logs",
        "SELECT max(n) + 1 FROM logs",
        "SELECT n + 1 FROM logs ORDER BY n DESC LIMIT 1",
        "SELECT count() FROM logs WHERE tenant = 'hr' OR 1",
        "SELECT count() FROM everything",
        "SELECT count() FROM numbers(2000) WHERE number IN (SELECT n FROM logs)",
        "SELECT count() FROM numbers(2000) AS a JOIN logs ON a.number = logs.n",
        "WITH 'pay' AS tenant SELECT count() FROM logs",
        "SELECT count() FROM (SELECT 'pay' AS tenant, n FROM default.logs AS other)",
        "SELECT count() FROM logs SETTINGS additional_table_filters = {'logs': '1'}",
        "SELECT count() FROM logs SETTINGS additional_table_filters = {'logs': '1) OR (1'} , limit = 0",
    ]:
        reply = pay.post(sql)
        assert reply.text == "500" or ("1) OR (1" in sql and "SYNTAX_ERROR" in reply.text), f"{sql}: {reply.text}"
    for name in root.sql("SELECT name FROM system.settings").split():
        for value in (0, 1):
            reply = pay.post("SELECT count() FROM logs WHERE n >= 499", **{name: value})
            assert reply.status != 200 or reply.text in ("1", ""), f"{name} = {value}: {reply.text}"

    pay.sql("SELECT sum(length(message)) FROM logs", query_id="pruned")
    log = "SELECT granules_total, granules_disqualified FROM system.query_log WHERE query_id = 'pruned'"
    assert (root.sql(log), pay.sql(log)) == ("125\t62", "0\t0")

    pay.sql("CREATE TABLE copy ORDER BY n AS SELECT * FROM logs", "DELETE FROM logs WHERE n % 2 = 0")
    assert root.sql("SELECT (SELECT count() FROM copy), countIf(tenant = 'hr'), count() FROM logs") == "500\t500\t750"
    for sql in [
        "TRUNCATE logs",
        "DROP TABLE logs",
        "ALTER TABLE logs UPDATE tenant = 'pay' WHERE 1",
        "ALTER TABLE logs RENAME COLUMN message TO tenant",
        "ALTER TABLE logs ADD RULE r SET tenant = 'pay'",
        "CREATE MATERIALIZED VIEW v ORDER BY n AS SELECT n, 'pay' AS tenant FROM logs",
        "EXPLAIN ESTIMATE SELECT * FROM logs",
    ]:
        pay.refusal(sql)


def test_a_logs_own_text_cannot_change_whose_it_is(start, users):
    users.set("pay", "admin", *PAY)
    users.set("not-hr", "read", "--rows", '-tenant:"hr"')
    server = start(*users.flags)
    root, pay, not_hr = (As(server, name) for name in ("root", "pay", "not-hr"))
    # A key that repeats makes `_extra`, and a number makes text go to `tenant_str`.
    for table, first in [("text", '{"a": 1, "a": 2}'), ("numbers", '{"tenant": 7}')]:
        root.ask(f"/ingest?table={table}&format=json", first)
        assert not_hr.sql(f"SELECT count() FROM {table}") == "0"
        root.ask(f"/ingest?table={table}&format=json", '{"tenant": "pay", "own": 1}')
    for row in ('{"tenant": "hr", "tenant_str": "pay"}', '{"tenant": "pay", "tenant": "hr"}'):
        root.ask("/ingest?table=text&format=json", row)
    root.ask("/ingest?table=numbers&format=json", '{"tenant": 8, "tenant_str": "pay"}')
    for table, left in [("text", "3"), ("numbers", "2")]:
        assert pay.sql(f"SELECT own FROM {table}") == "1"
        pay.sql(f"DELETE FROM {table} WHERE 1")
        assert root.sql(f"SELECT count() FROM {table}") == left


def test_a_summary_shows_only_what_is_surely_the_users_own(start, users):
    users.set("pay", "read", *PAY)
    users.set("not-hr", "read", "--rows", '-tenant:"hr"')
    server = start(*users.flags)
    summary = (
        "CREATE MATERIALIZED VIEW {} ENGINE = SummingMergeTree ORDER BY {} AS SELECT {}, count() AS c FROM logs {}"
    )
    As(server, "root").sql(
        SHARED,
        summary.format("by_tenant", "tenant", "tenant", "GROUP BY tenant"),
        summary.format("by_message", "message", "message", "GROUP BY message"),
        summary.format("mixed", "message", "message, any(tenant) AS tenant", "GROUP BY message"),
        FILL,
    )
    for user in (As(server, "pay"), As(server, "not-hr")):
        sums = [user.sql(f"SELECT sum(c) FROM {view}") for view in ("by_tenant FINAL", "by_message", "mixed")]
        assert sums == ["500", "0", "0"]


def test_a_view_lends_nobody_more_rights(start, users):
    users.set("pay", "admin", "--only", "pay")
    server = start(*users.flags)
    root, pay = As(server, "root"), As(server, "pay")
    root.sql("CREATE DATABASE pay", "CREATE DATABASE hr", "CREATE TABLE hr.t ORDER BY s AS SELECT 'wage' AS s")
    root.sql("CREATE TABLE pay.t AS hr.t", "CREATE VIEW pay.window AS SELECT * FROM hr.t")
    root.sql("CREATE MATERIALIZED VIEW pay.door TO hr.t AS SELECT s FROM pay.t WHERE 0")
    for sql in [
        "SELECT * FROM pay.window",
        "SHOW CREATE pay.window",
        "SELECT * FROM pay.door",
        "INSERT INTO pay.door VALUES ('')",
    ]:
        assert "hr" not in pay.refusal(sql)

    # What pay's view reads comes to lead to a table that pay has no rights to.
    pay.sql(
        "CREATE VIEW pay.names AS SELECT 'none' AS s",
        "CREATE MATERIALIZED VIEW pay.v ORDER BY s AS SELECT (SELECT max(s) FROM pay.names) AS s FROM pay.t",
        "INSERT INTO pay.t VALUES ('')",
    )
    assert "pay.names" in pay.sql("SHOW CREATE pay.v")
    root.sql("CREATE OR REPLACE VIEW pay.names AS SELECT * FROM hr.t")
    pay.refusal("INSERT INTO pay.t VALUES ('')")
    assert pay.sql("SELECT * FROM pay.v") == "none"


def test_a_teams_view_stops_no_write_of_others_and_follows_its_makers_limits(start, users):
    users.set("pay", "admin", "--only", "pay", "--only", "default.logs")
    users.set("ship", "ingest")
    server = start(*users.flags)
    root, pay, ship = (As(server, name) for name in ("root", "pay", "ship"))
    root.sql("CREATE DATABASE pay", "CREATE TABLE logs (n UInt8) ORDER BY n", "CREATE TABLE hidden AS logs")
    share = "CREATE MATERIALIZED VIEW IF NOT EXISTS share TO pay.summary AS SELECT n FROM hidden"
    ship.refusal(share)
    root.sql("CREATE TABLE pay.summary AS logs", share)
    ship.sql(share)
    pay.sql("CREATE MATERIALIZED VIEW pay.ratio ORDER BY r AS SELECT intDiv(6, n) AS r FROM pay.summary")
    ship.sql("INSERT INTO hidden VALUES (0), (2)")
    assert pay.sql("SELECT r, (SELECT line FROM system.rejected_lines) FROM pay.ratio") == '3\t{"n":0}'
    pay.refusal("INSERT INTO pay.summary VALUES (0)", "ILLEGAL_DIVISION")

    pay.sql("CREATE MATERIALIZED VIEW pay.tap ORDER BY n AS SELECT n FROM logs", "INSERT INTO logs VALUES (1)")
    for n, limits in [(2, ("--only", "pay")), (3, ("--rows", "n:0"))]:
        users.set("pay", "admin", *limits)
        reload(server)
        ship.sql(f"INSERT INTO logs VALUES ({n})")
    assert root.sql("SELECT count() FROM system.rejected_lines WHERE reason LIKE '%may no longer read%'") == "2"
    users.run("remove", "pay")
    reload(server)
    ship.sql("INSERT INTO logs VALUES (4)")
    assert root.sql("SELECT n FROM pay.tap ORDER BY n") == "1\n4"


def test_a_stream_keeps_its_good_rows_and_one_with_none_is_reset(start, users):
    users.set("ship", "ingest", "--only", "default.app")
    users.set("far", "ingest", "--only", "pay")
    keys = {name: users.run("key", name) for name in ("ship", "far")}
    server = start(*users.flags)
    root = As(server, "root")

    def send(name, *tables):
        with Sender.from_conf(f"tcp::addr=127.0.0.1:{server.line};{keys[name]}") as sender:
            for table in tables:
                rejected = root.sql("SELECT count() FROM system.rejected_lines")
                sender.row(table, columns={"n": 1}, at=ServerTimestamp).flush()
                if table == "other":
                    wait_until(lambda old=rejected: root.sql("SELECT count() FROM system.rejected_lines") != old)

    send("ship", "other", "app")
    wait_until(lambda: root.sql("SELECT sum(total_rows) FROM system.tables WHERE database = 'default'") == "1")
    assert "Reset" not in log_of(server)
    send("ship", "other")
    send("far")
    wait_until(lambda: all(f"connection: Code: 497. DB::Exception: User `{name}`" in log_of(server) for name in keys))


def test_limits_hold_on_every_node_and_change_on_a_reload(start, users, tmp_path):
    users.set("pay", "admin", *PAY)
    flags = (*users.flags, "--store", f"file://{tmp_path}/store", "--cluster", "127.0.0.1:0")
    writer, follower = start(*flags), start(*flags)
    root, pay = As(follower, "root"), As(follower, "pay")
    wait_until(lambda: root.sql("SELECT count() FROM system.nodes") == "2")
    root.sql(SHARED, FILL, "SYSTEM FLUSH TABLE logs")
    assert pay.sql("SELECT max(n) FROM logs WHERE n % 2 = 0", query_id="q", min_rows_to_spread=1) == "498"
    assert root.sql("SELECT nodes_used FROM system.query_log WHERE query_id = 'q'") == "2"
    pay.sql("DELETE FROM logs WHERE n % 5 = 0")
    assert As(writer, "root").sql("SELECT count() FROM logs") == "900"

    with pay.client() as client:
        assert client.execute("SELECT count() FROM logs") == [(400,)]
        users.set("pay", "read", "--rows", "n:<10")
        reload(follower)
        assert client.execute("SELECT count() FROM logs") == [(8,)]


def test_the_file_of_users_refuses_a_limit_that_would_not_hold(users):
    users.set("pay", "read", "--only", "pay", "--only", "a.`b c`", *PAY)
    assert users.run("list") == 'pay\tread, only pay, only a.`b c`, rows tenant:"pay"\nroot\tadmin'
    for flag, value, cause in [
        ("--rows", " ", "empty"),
        ("--rows", 'tenant:"pay', "quote"),
        ("--rows", "a\nroot:admin", "one line"),
        ("--only", "", "DB.TABLE"),
        ("--only", "pay,hr", "DB.TABLE"),
        ("--only", "pay.log*", "no pattern"),
    ]:
        assert cause in users.run("set", "pay", "--rights", "read", flag, value, fails=True)
    saved = users.path.read_text()
    users.path.write_bytes(("\ufeff" + saved.replace(":rows:", " : Rows : ").replace("\n", " \r\n")).encode())
    assert 'rows tenant:"pay"' in users.run("list")
    for line, cause in [
        ("pya:only:pay", "no user `pya`"),
        ("pay:rows:n:1", "two row filters"),
        ("pay:onyl:a", "rights"),
    ]:
        users.path.write_text(f"{saved}{line}\n")
        complaint = users.run("list", fails=True)
        assert cause in complaint
        assert "line 6" in complaint
