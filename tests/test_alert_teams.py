"""An alert has its owner's rights, and one team can neither see nor disturb those of another."""

import pytest
from conftest import ENDLESS, wait_until
from teams import As, reload

pytest_plugins = ["stores", "receivers", "teams"]

BY_SERVICE = "CREATE OR REPLACE ALERT {} EVERY 1 SECOND AS SELECT DISTINCT service FROM shared.logs"


@pytest.fixture
def people(start, users, alertmanager):
    """`root`, and the teams `pay` and `web`, which each see their own rows of one table."""
    users.set("pay", "write", "--only", "shared", "--rows", "team:pay")
    users.set("web", "admin", "--only", "shared", "--rows", "team:web")
    server = start(*users.flags, "--alertmanager", alertmanager.url)
    As(server, "root").sql(
        "CREATE DATABASE shared",
        "CREATE TABLE shared.logs (team String, service String) ORDER BY ()",
        "INSERT INTO shared.logs VALUES ('pay', 'api'), ('pay', 'hush_ledger'), ('web', 'api')",
    )
    return [As(server, name) for name in ("root", "pay", "web")]


def labels(owner, service):
    return {"alertname": "errors", "grainlog_owner": owner, "service": service}


def everything(user):
    return "".join(user.sql(f"SELECT * FROM system.{table}") for table in ("alerts", "active_alerts", "alert_history"))


def test_a_team_learns_nothing_of_anothers_alerts(people):
    def refusals():
        return [web.refusal(f"DROP ALERT {name}", "BAD_ARGUMENTS") for name in ("hush", "pay.hush")]

    root, pay, web = people
    before = refusals()
    pay.sql(BY_SERVICE.format("hush"))
    pay.sql("CREATE ALERT hush_failing EVERY 1 SECOND AS SELECT toUInt8(service) FROM shared.logs")
    wait_until(lambda: pay.sql("SELECT state FROM system.alerts").split() == ["firing", "error"])
    assert "hush_ledger" in everything(pay)
    assert everything(root) == everything(pay)

    assert everything(web) == ""
    assert web.sql("SELECT count() FROM system.query_log WHERE query_id LIKE 'alert:%'") == "0"
    assert refusals() == before
    web.sql("DROP ALERT IF EXISTS pay.hush", "CREATE ALERT hush EVERY 1 DAY AS SELECT 1 WHERE 0")
    assert root.sql("SELECT owner, state FROM system.alerts WHERE name = 'hush'") == "pay\tfiring\nweb\tok"
    web.refusal("SELECT * FROM system.alert_journal", "UNKNOWN_TABLE")


def test_alerts_with_one_name_and_the_same_columns_stay_apart(people, alertmanager):
    root, pay, web = people
    pay.sql(BY_SERVICE.format("errors"))
    web.sql(BY_SERVICE.format("errors"))
    of_pay = [labels("pay", "api"), labels("pay", "hush_ledger")]
    alertmanager.waits_for(*of_pay, labels("web", "api"))

    web.sql("CREATE OR REPLACE ALERT errors EVERY 1 DAY AS SELECT 'api' AS service, 'pay' AS grainlog_owner")
    alertmanager.waits_for(*of_pay, labels("web", "api") | {"exported_grainlog_owner": "pay"})
    assert "Several users have an alert `errors`" in root.refusal("DROP ALERT errors", "BAD_ARGUMENTS")
    web.sql("DROP ALERT errors")
    alertmanager.waits_for(*of_pay)
    root.sql("DROP ALERT IF EXISTS errors")
    assert pay.sql("SELECT event FROM system.alert_history").split() == ["created", "firing", "firing"]

    web.sql(BY_SERVICE.format("errors"))
    root.sql("DROP ALERT web.errors", "DROP ALERT errors")
    alertmanager.waits_for()


def test_each_run_has_the_rights_that_its_owner_has_by_then(people, users, alertmanager):
    def change(*arguments):
        users.run(*arguments)
        reload(root.server)

    def fails_with(cause):
        wait_until(lambda: cause in root.sql("SELECT error FROM system.alerts WHERE state = 'error'"))
        failing = {"alertname": "errors", "grainlog_owner": "pay", "grainlog_state": "error"}
        alertmanager.waits_for(labels("pay", "api"), failing)

    root, pay, _ = people
    pay.sql(BY_SERVICE.format("errors"))
    alertmanager.waits_for(labels("pay", "api"), labels("pay", "hush_ledger"))
    narrower = ["set", "pay", "--rights", "write", "--only", "shared", "--rows", "team:pay service:api"]
    change(*narrower)
    alertmanager.waits_for(labels("pay", "api"))
    assert "hush" in everything(root)
    assert "hush" not in everything(pay)

    change("set", "pay", "--rights", "write", "--only", "other")
    fails_with("shared")
    for rights in ("read", "ingest"):
        change("set", "pay", "--rights", rights, "--only", "shared")
        fails_with(f"has {rights} rights")
        pay.refusal(BY_SERVICE.format("more"))
        pay.refusal("DROP ALERT errors")
    change("remove", "pay")
    fails_with("no longer a user")
    change(*narrower)
    alertmanager.waits_for(labels("pay", "api"))


def test_an_alert_cannot_be_made_on_a_hidden_table(people):
    root, pay, _ = people
    statement = "CREATE ALERT a EVERY 1 DAY AS SELECT * FROM default.hidden"
    before = pay.refusal(statement, "UNKNOWN_TABLE")
    root.sql("CREATE TABLE hidden (hush String) ORDER BY ()")
    assert pay.refusal(statement, "UNKNOWN_TABLE") == before
    assert everything(root) == ""


def test_one_teams_slow_alerts_leave_room_for_anothers(people, alertmanager):
    root, pay, web = people
    running = "SELECT count() FROM system.processes WHERE query_id LIKE 'alert:slow%'"
    pay.sql(*(f"CREATE ALERT slow{n} EVERY 1 SECOND AS {ENDLESS} SETTINGS max_threads = 1" for n in range(18)))
    wait_until(lambda: int(root.sql(running)) >= 8)
    web.sql(BY_SERVICE.format("errors"))
    alertmanager.waits_for(labels("web", "api"))
    assert int(root.sql(running)) <= 16
    assert web.sql(running) == "0"
