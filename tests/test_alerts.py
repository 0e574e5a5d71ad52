"""Alerts in the real server: what fires, what receivers hear, and what survives."""

import signal
import ssl
import subprocess
import threading

import pytest
from conftest import ENDLESS, PATIENCE, Refusal, program, wait_until
from stores import kill, log_of, refused_start, run, sql

pytest_plugins = ["stores", "receivers"]

BY_SERVICE = "SELECT service, count() AS errors FROM logs GROUP BY service"
API, SHOP = {"service": "api"}, {"service": "shop"}
STALLED = "GrainlogAlertsStalled"
FAILING = {"grainlog_state": "error"}


def watch_logs(server, *services):
    """Makes the alert `errors`, which fires for each service that has rows."""
    sql(server, "CREATE TABLE logs (ts DateTime DEFAULT now(), service String) ORDER BY ts")
    add(server, *services)
    sql(server, f"CREATE ALERT errors EVERY 1 SECOND AS {BY_SERVICE}")


def add(server, *services):
    server.post("INSERT INTO logs (service) FORMAT TabSeparated", "".join(f"{name}\n" for name in services))


def state_of(server, name="errors"):
    return sql(server, f"SELECT state FROM system.alerts WHERE name = '{name}'")


def history(server, name="errors"):
    return sql(server, f"SELECT event FROM system.alert_history WHERE name = '{name}'").split()


def runs(server, name="errors"):
    return int(sql(server, f"SELECT count() FROM system.query_log WHERE query_id = 'alert:{name}'"))


def wait_for_runs(server, count=2, name="errors"):
    before = runs(server, name)
    wait_until(lambda: runs(server, name) >= before + count)


def stop_once_delivered(server):
    """A receiver may hear a notice again if the server is killed before it has stored that it was taken."""
    wait_for_runs(server)
    kill(server)


def test_alertmanager_and_a_webhook_hear_each_row_fire_and_resolve(start, alertmanager, webhook):
    server = start("--alertmanager", alertmanager.url, "--alert-webhook", webhook.url)
    watch_logs(server, "api", "api")
    alertmanager.waits_for({"alertname": "errors", **API})
    webhook.waits_for("errors", ("firing", API))
    alertmanager.webhook.waits_for("errors", ("firing", API))
    assert sql(server, "SELECT name, state, error, firing, owner FROM system.alerts") == "errors\tfiring\t\t1\tdefault"

    # The body is the one that Alertmanager itself posts for this alert.
    (ours,), (theirs,) = webhook.bodies, alertmanager.webhook.bodies
    assert ours["alerts"][0]["annotations"] == {"errors": "2"}
    for body in (ours, theirs):
        body["alerts"][0]["startsAt"] = body["alerts"][0]["startsAt"][:19]
    assert ours == theirs | {"externalURL": ""}

    add(server, "api", "shop")
    wait_until(lambda: sorted(alert["annotations"]["errors"] for alert in alertmanager.alerts()) == ["1", "3"])
    sql(server, "DELETE FROM logs WHERE service = 'api'")
    alertmanager.waits_for({"alertname": "errors", **SHOP})
    sql(server, "DROP ALERT errors")
    alertmanager.waits_for()
    webhook.waits_for("errors", ("firing", API), ("firing", SHOP), ("resolved", API), ("resolved", SHOP))
    assert history(server) == ["created", "firing", "firing", "resolved", "resolved", "dropped"]


def test_alertmanager_takes_any_column_and_hears_again_after_its_restart(start, alertmanager):
    server = start("--alertmanager", alertmanager.url + "/")
    columns = (
        r"""'a"b\n<ü>' AS "http.route", unhex('ff') AS raw, 'x' AS alertname, '' AS empty, NULL AS nothing, """
        "toIPv4('10.0.0.7') AS ip, toLowCardinality(toNullable('low')) AS `5xx`, count(), 1.5 AS ratio, [1, 2] AS list"
    )
    sql(server, f'CREATE ALERT `odd "name"` EVERY 1 SECOND AS SELECT {columns}')
    labels = {"alertname": 'odd "name"', "http_route": 'a"b\n<ü>', "raw": r"\xFF", "exported_alertname": "x"}
    labels |= {"ip": "10.0.0.7", "_5xx": "low"}
    wait_until(alertmanager.alerts)
    (alert,) = alertmanager.alerts()
    assert (alert["labels"], alert["annotations"]) == (labels, {"count": "1", "ratio": "1.5", "list": "[1,2]"})
    alertmanager.stop()
    alertmanager.start()
    alertmanager.waits_for(labels)
    assert alertmanager.alerts()[0]["startsAt"] == alert["startsAt"]


def test_for_holds_an_alert_back_and_silence_fires(start, webhook):
    server = start("--alert-webhook", webhook.url)
    watch_logs(server, "api")
    sql(server, f"CREATE ALERT brief EVERY 1 SECOND FOR 1 HOUR AS {BY_SERVICE}")
    sql(server, f"CREATE ALERT lasting EVERY 1 SECOND FOR 2 SECONDS AS {BY_SERVICE}")
    silence = "SELECT count() AS n FROM logs WHERE ts > now() - INTERVAL 1 HOUR HAVING n = 0"
    sql(server, f"CREATE ALERT silence EVERY 1 SECOND AS {silence}")
    webhook.waits_for("lasting", ("firing", API))
    assert [state_of(server, name) for name in ("brief", "lasting", "silence")] == ["pending", "firing", "ok"]
    waited = "SELECT dateDiff('millisecond', minIf(ts, event = 'pending'), max(ts)) >= 2000 FROM system.alert_history"
    assert sql(server, f"{waited} WHERE name = 'lasting'") == "1"

    sql(server, "TRUNCATE TABLE logs")
    webhook.waits_for("silence", ("firing", {}))
    wait_until(lambda: history(server, "brief") == ["created", "pending", "cleared"])
    add(server, "shop")
    webhook.waits_for("silence", ("firing", {}), ("resolved", {}))
    assert webhook.heard("brief") == []


def test_a_failing_query_is_an_alert_and_resolves_nothing(start, webhook):
    server = start("--alert-webhook", webhook.url)
    watch_logs(server, "api")
    sql(server, "CREATE OR REPLACE ALERT paged EVERY 1 SECOND AS SELECT 'pay' AS team, service FROM logs")
    firing, failing = {"team": "pay", **API}, {"team": "pay", **FAILING}
    webhook.waits_for("paged", ("firing", firing))
    sql(server, "RENAME TABLE logs TO gone")
    webhook.waits_for("paged", ("firing", firing), ("firing", failing))
    state, error = sql(server, "SELECT state, error FROM system.alerts WHERE name = 'paged'").split("\t")
    assert state == "error"
    assert "logs" in error
    assert {"error": error} in [body["commonAnnotations"] for body in webhook.bodies]
    sql(server, "RENAME TABLE gone TO logs")
    webhook.waits_for("paged", ("firing", firing), ("firing", failing), ("resolved", failing))
    assert history(server, "paged") == ["created", "firing", "error", "recovered"]


def test_a_run_is_bounded_and_slow_ones_hold_up_no_other(start, webhook):
    server = start("--alert-webhook", webhook.url)
    bounded = {
        "rows": ("SELECT toString(number) AS n FROM numbers(1000000000000)", "at most 1000 rows"),
        "bytes": ("SELECT repeat(toString(number), 500) AS a, a AS b FROM numbers(999)", "at most 1 MiB"),
        "memory": ("SELECT length(groupArray(repeat(toString(number), 2000))) FROM numbers(1000000)", "Memory limit"),
        "time": (f"{ENDLESS} SETTINGS max_execution_time = 0.1", "Timeout exceeded"),
    }
    for name, (query, _) in bounded.items():
        sql(server, f"CREATE ALERT {name} EVERY 1 DAY AS {query}")
    for name, (_, error) in bounded.items():
        webhook.waits_for(name, ("firing", FAILING))
        assert error in sql(server, f"SELECT error FROM system.alerts WHERE name = '{name}'")

    for number in range(3):
        sql(server, f"CREATE ALERT slow{number} EVERY 1 SECOND AS {ENDLESS} SETTINGS max_threads = 1")
    running = "SELECT count() FROM system.processes WHERE query_id LIKE 'alert:slow%'"
    wait_until(lambda: sql(server, running) == "3")
    watch_logs(server, "api")
    webhook.waits_for("errors", ("firing", API))
    assert sql(server, running) == "3"
    sql(server, "DROP ALERT slow0")
    wait_until(lambda: sql(server, running) == "2")
    # Being cancelled by a stop is no failure of theirs.
    server.stop()
    assert history(start(data=server.data), "slow1") == ["created"]


def test_a_bad_statement_is_refused_and_stores_nothing(start):
    server = start()
    watch_logs(server)
    for statement, cause in {
        "CREATE ALERT errors EVERY 1 MINUTE AS SELECT 1": "already exists",
        "CREATE ALERT a AS SELECT 1": "EVERY",
        "CREATE ALERT a EVERY 0 SECOND AS SELECT 1": "from 1 second",
        "CREATE ALERT a EVERY 1.5 MINUTE AS SELECT 1": "whole number",
        "CREATE ALERT a EVERY 1 MONTH AS SELECT 1": "SECOND, MINUTE",
        "CREATE ALERT a EVERY 1 DAY FOR 18446744073709551615 WEEK AS SELECT 1": "at most 366 days",
        "CREATE ALERT a EVERY 1 DAY AS DROP TABLE logs": "SELECT",
        "CREATE ALERT a EVERY 1 DAY AS SELECT missing FROM logs": "missing",
        "CREATE ALERT a EVERY 1 DAY AS SELECT 1 FROM missing": "UNKNOWN_TABLE",
        "CREATE ALERT a EVERY 1 DAY AS SELECT 1 SETTINGS missing = 1": "UNKNOWN_SETTING",
        "CREATE ALERT a EVERY 1 DAY AS SELECT 1 AS `a.b`, 2 AS a_b": "both be sent as `a_b`",
        f"CREATE ALERT a EVERY 1 DAY AS SELECT '{'x' * 70_000}' AS long": "at most 65536 bytes",
        f"CREATE ALERT {'a' * 201} EVERY 1 DAY AS SELECT 1": "at most 200 bytes",
        "DROP ALERT a": "Unknown alert `a`",
        "SELECT * FROM system.alert_journal": "UNKNOWN_TABLE",
    }.items():
        with pytest.raises(Refusal, match=cause):
            sql(server, statement)
    sql(server, "DROP ALERT IF EXISTS a")
    sql(server, "CREATE ALERT IF NOT EXISTS errors EVERY 1 MINUTE AS SELECT 1")
    sql(server, f"CREATE OR REPLACE ALERT errors EVERY 1 SECOND AS {BY_SERVICE}; -- as it is")
    assert sql(server, "SELECT name, query FROM system.alerts") == f"errors\t{BY_SERVICE}"
    assert history(server) == ["created"]


def test_an_alert_keeps_its_database_and_parameters_and_can_be_replaced(start, webhook):
    server = start("--alert-webhook", webhook.url)
    sql(server, "CREATE DATABASE d")
    sql(server, "CREATE TABLE d.logs ORDER BY () AS SELECT arrayJoin(['api', 'shop']) AS service")
    statement = "CREATE OR REPLACE ALERT a EVERY 1 DAY AS SELECT service FROM logs WHERE service = {name:String}"
    sql(server, statement, database="d", param_name="api")
    webhook.waits_for("a", ("firing", API))
    sql(server, statement, database="d", param_name="shop")
    webhook.waits_for("a", ("firing", API), ("resolved", API), ("firing", SHOP))


def test_delivery_is_retried_in_order_and_a_stuck_receiver_delays_no_other(start, new_webhook):
    good, failing, stuck, released = new_webhook(), new_webhook(), new_webhook(), threading.Event()
    failing.answer = lambda body: 503
    stuck.answer = lambda body: released.wait(PATIENCE) and 200
    secret = failing.url.replace("//", "//hush1:hush2@") + "/hush3?key=hush4"
    server = start(*(f"--alert-webhook={url}" for url in (stuck.url, secret, good.url)))
    watch_logs(server, "api")
    good.waits_for("errors", ("firing", API))
    sql(server, "TRUNCATE TABLE logs")
    good.waits_for("errors", ("firing", API), ("resolved", API))
    assert (failing.bodies, stuck.bodies) == ([], [])
    wait_until(lambda: len(failing.requests) > 1)
    failing.answer = lambda body: 200
    failing.waits_for("errors", ("firing", API), ("resolved", API))
    released.set()
    wait_until(lambda: stuck.heard("errors")[-2:] == good.heard("errors"))

    request = failing.requests[-1]
    assert (request.path, request.headers["Authorization"]) == ("/hook/hush3?key=hush4", "Basic aHVzaDE6aHVzaDI=")
    assert "it answered 503" in log_of(server)
    assert "hush" not in log_of(server)


def test_a_receiver_that_fails_on_one_alert_gets_the_others(start, webhook):
    statuses = {"crashing": 500, "refused": 400}
    webhook.answer = lambda body: statuses.get(body["groupLabels"]["alertname"], 200)
    server = start("--alert-webhook", webhook.url)
    for name in ("crashing", "refused", "fine"):
        sql(server, f"CREATE ALERT {name} EVERY 1 DAY AS SELECT 1")
        wait_until(lambda name=name: state_of(server, name) == "firing")
    webhook.waits_for("fine", ("firing", {}))
    del statuses["crashing"]
    webhook.waits_for("crashing", ("firing", {}))
    wait_until(lambda: "Gave up" in log_of(server))
    del statuses["refused"]
    sql(server, "DROP ALERT refused")
    webhook.waits_for("refused", ("resolved", {}))
    assert len(webhook.heard()) == 3


def test_a_receivers_url_is_checked_at_the_start_and_never_shown(tmp_path):
    for flag in ("--alertmanager", "--alert-webhook"):
        for url in ("localhost:9093/hush", "file:///hush", "http://hush:hush@"):
            complaint = refused_start(tmp_path / "data", flag, url)
            assert f"{flag} takes a URL that starts with http://" in complaint
            assert "hush" not in complaint


def test_a_receiver_over_tls_must_have_a_trusted_certificate(start, tmp_path, new_webhook, monkeypatch):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([program("openssl"), *request.split(), *extensions.split()], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    webhook = new_webhook(tls)
    flags = ["--alert-webhook", webhook.url.replace("//", "//hush:hush@") + "/hush"]
    server = start(*flags)
    sql(server, "CREATE ALERT a EVERY 1 DAY AS SELECT 1")
    wait_until(lambda: "invalid peer certificate" in log_of(server))
    # This error is the client library's, which names the URL unless it is told not to.
    assert "hush" not in log_of(server)
    server.stop()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    start(*flags, data=server.data)
    webhook.waits_for("a", ("firing", {}))


def test_receivers_hear_of_a_store_that_is_out_of_reach(start, url, relay, webhook):
    server = start("--store", url, "--alert-webhook", webhook.url)
    sql(server, "CREATE ALERT changing EVERY 1 SECOND AS SELECT now()")
    webhook.waits_for("changing", ("firing", {}))
    relay.throttled = 1
    webhook.waits_for(STALLED, ("firing", FAILING))
    relay.throttled = 0
    webhook.waits_for(STALLED, ("firing", FAILING), ("resolved", FAILING))
    sql(server, "DROP ALERT changing")
    webhook.waits_for("changing", ("firing", {}), ("resolved", {}))


def test_damage_is_told_and_alerts_are_sent_again_once_it_is_set_aside(start, webhook):
    def restart():
        return start("--alert-webhook", webhook.url, data=server.data)

    # Each stop makes a part: the first has the events, and the second says that they were delivered.
    webhook.answer = lambda body: 503
    server = start("--alert-webhook", webhook.url)
    sql(server, "CREATE ALERT lost EVERY 1 DAY AS SELECT 1")
    wait_until(lambda: webhook.requests)
    server.stop()
    # The journal is the table that has the column `record`.
    (journal,) = (file.parent for file in server.data.glob("tables/*/manifest") if b"record" in file.read_bytes())
    (part,) = journal.glob("*.part")
    webhook.answer = lambda body: 200
    server = restart()
    webhook.waits_for("lost", ("firing", {}))
    server.stop()

    part.write_bytes(b"\xff" * 64 + part.read_bytes()[64:])
    server = restart()
    webhook.waits_for(STALLED, ("firing", FAILING))
    with pytest.raises(Refusal, match="damaged"):
        state_of(server)
    server.stop()
    assert "alert_journal" in run("check", "--data", server.data, "--set-aside")
    server = restart()
    sql(server, "CREATE ALERT new EVERY 1 DAY AS SELECT 1")
    webhook.waits_for("new", ("firing", {}))


@pytest.mark.parametrize("in_store", [False, True], ids=["folder", "store"])
def test_a_kill_loses_no_alert_and_no_notice(start, url, webhook, in_store):
    flags = ["--alert-webhook", webhook.url, *(["--store", url] if in_store else [])]

    def restart():
        return start(*flags, data=None if in_store else server.data)

    server = start(*flags)
    watch_logs(server, "api")
    webhook.waits_for("errors", ("firing", API))
    active = sql(server, "SELECT * FROM system.active_alerts")
    stop_once_delivered(server)
    server = restart()
    wait_for_runs(server)
    assert sql(server, "SELECT * FROM system.active_alerts") == active

    # These two are stored, and wait for the receiver.
    webhook.answer = lambda body: 503
    add(server, "shop")
    wait_until(lambda: len(history(server)) == 3)
    sql(server, "DELETE FROM logs WHERE service = 'api'")
    wait_until(lambda: len(history(server)) == 4)
    sql(server, "TRUNCATE TABLE logs")
    kill(server)
    webhook.answer = lambda body: 200
    server = restart()
    webhook.waits_for("errors", ("firing", API), ("firing", SHOP), ("resolved", API), ("resolved", SHOP))
    assert state_of(server) == "ok"


def test_a_restored_backup_has_its_alerts_and_tells_a_new_receiver_what_fires(start, tmp_path, webhook):
    server = start()
    watch_logs(server, "api", "shop")
    wait_until(lambda: state_of(server) == "firing")
    sql(server, "DELETE FROM logs WHERE service = 'shop'")
    wait_until(lambda: len(history(server)) == 4)
    run("backup", "--data", server.data, "--to", tmp_path / "backups")
    run("restore", "--from", tmp_path / "backups", "--data", tmp_path / "restored")
    assert "no damage" in run("check", "--data", tmp_path / "restored")
    restored = start("--alert-webhook", webhook.url, data=tmp_path / "restored")
    for table in ("alerts", "alert_history"):
        assert sql(restored, f"SELECT * FROM system.{table}") == sql(server, f"SELECT * FROM system.{table}")
    webhook.waits_for("errors", ("firing", API))
    sql(restored, "TRUNCATE TABLE logs")
    webhook.waits_for("errors", ("firing", API), ("resolved", API))


def test_a_loud_alert_loses_its_own_history_and_no_notice(start, webhook):
    server = start("--alert-webhook", webhook.url)
    watch_logs(server, "api")
    webhook.waits_for("errors", ("firing", API))
    sql(server, "CREATE ALERT gone EVERY 1 DAY AS SELECT 1 WHERE 0")
    sql(server, "DROP ALERT gone")
    rounds, rows = 8, 900
    for number in range(rounds):
        query = f"SELECT concat(toString(number), repeat('{number}', 1000)) AS text FROM numbers({rows})"
        sql(server, f"CREATE OR REPLACE ALERT loud EVERY 1 DAY AS {query}")
        wait_until(lambda number=number: len(webhook.bodies) == 2 * number + 2)
    assert len(webhook.heard("loud")) == (2 * rounds - 1) * rows
    kept = history(server, "loud")
    assert "created" not in kept
    assert kept[-rows:] == ["firing"] * rows
    server.stop()
    server = start(data=server.data)
    assert (history(server, "loud"), history(server)) == (kept, ["created", "firing"])
    assert sql(server, "SELECT name, firing FROM system.alerts").split() == ["errors", "1", "loud", str(rows)]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM], ids=lambda fault: fault.name)
def test_one_node_of_a_cluster_runs_an_alert_and_another_takes_it_over(start, url, webhook, fault):
    old, *others = nodes = [
        start("--store", url, "--cluster=127.0.0.1:0", "--alert-webhook", webhook.url) for _ in "abc"
    ]
    wait_until(lambda: all(sql(node, "SELECT count(), sum(is_writer) FROM system.nodes") == "3\t1" for node in nodes))
    watch_logs(others[0], "api")
    webhook.waits_for("errors", ("firing", API))
    wait_for_runs(old)
    assert [(state_of(node), runs(node)) for node in others] == [("firing", 0)] * 2

    old.process.send_signal(fault)
    wait_until(lambda: any(map(runs, others)))
    new, follower = sorted(others, key=runs, reverse=True)
    old.process.send_signal(signal.SIGCONT)
    sql(follower, "TRUNCATE TABLE logs")
    webhook.waits_for("errors", ("firing", API), ("resolved", API))
    if fault == signal.SIGSTOP:
        assert state_of(old) == "ok"
        before = runs(old)
        wait_for_runs(new)
        assert runs(old) == before
    assert (runs(follower), history(follower)) == (0, ["created", "firing", "resolved"])
    assert len(webhook.heard("errors")) == 2
