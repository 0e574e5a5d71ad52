"""Nothing that is hidden from a user shows by any way.

Two servers hold the same for the users, and quite different things beyond their limits. So whatever a user asks, both
must answer alike: in rows, in errors, in headers and in counts.
"""

import json
import re

import pytest
from conftest import Server
from teams import As, Users

TABLE = (
    "(ts DateTime('UTC'), tenant String, n Int64, level String, message String, labels Map(String, String), "
    "INDEX w message TYPE text(tokenizer = 'splitByNonAlpha'), INDEX b n TYPE bloom_filter) "
    "ENGINE = MergeTree PARTITION BY toDate(ts) ORDER BY ts SETTINGS index_granularity = 8"
)
OWN_ROWS = (
    "SELECT 1767225600 + 60 * number, 'pay', number + 1, 'info', toString(number), map('k', '1') FROM numbers(40)"
)
# They share granules with pay's, and reach beyond them on both sides.
HIDDEN_ROWS = (
    "SELECT 1767000001 + 20 * number, 'hr', -number, 'fatal', concat('wage of ', toString(number)), map('k', 'wage') "
    "FROM numbers(15000)"
)
HIDDEN_SEARCHES = ["logs", """logs FOR ROWS 'tenant:"hr"'""", """own FOR ROWS 'tenant:"hr"'""", "wages", "hr.logs"]
USERS = {
    "tables": ("admin", "--only", "pay", "--only", "default.own"),
    "rows": ("admin", "--only", "default.logs", "--rows", 'tenant:"pay"'),
    # No index serves this filter.
    "tested rows": ("read", "--only", "default.logs", "--rows", "message:>=0"),
    "shipper": ("ingest", "--only", "default.logs", "--only", "default.own"),
}
# What differs from one run to the next, even on one server.
PASSING = re.compile(
    r'[\d.]+ ms|"(elapsed|elapsed_ns|milliseconds|now|arrived)": ?"?[\d.e-]+|127\.0\.0\.1:\d+|/[\w/.-]*/tables/\d+'
)
VARYING_COLUMNS = "time|date|duration|elapsed|^ts$|query_id|memory_usage"


def fill(server, has_secrets):
    root = As(server, "root")
    root.sql("CREATE DATABASE pay", *(f"CREATE TABLE {name} {TABLE}" for name in ("logs", "own", "pay.logs")))
    root.sql(*(f"INSERT INTO {name} {OWN_ROWS}" for name in ("logs", "own", "pay.logs")))
    root.sql("ALTER TABLE logs ADD RULE number SET n = toInt64(labels['n']) WHERE labels['n'] != ''")
    root.ask("/ingest?table=logs&database=pay&format=json", "{a broken line of pay\n")
    root.sql(
        "CREATE SEARCH ours ON pay.logs AS 'n:1'", """CREATE SEARCH ours ON logs FOR ROWS 'tenant:"pay"' AS 'n:2'"""
    )
    if has_secrets:
        root.sql("CREATE DATABASE hr", *(f"CREATE TABLE {name} {TABLE}" for name in ("hr.logs", "wages")))
        root.sql(*(f"INSERT INTO {name} {HIDDEN_ROWS}" for name in ("logs", "hr.logs", "wages")))
        root.sql("INSERT INTO logs (ts, tenant, labels) VALUES (1767225601, 'hr', {'n': 'wage'})")
        root.sql("ALTER TABLE wages ADD RULE hide REMOVE level", "CREATE VIEW hr.v AS SELECT * FROM pay.logs")
        root.sql("CREATE MATERIALIZED VIEW hr.copy ORDER BY n AS SELECT n FROM pay.logs")
        for target in ("table=logs", "table=wages", "table=logs&database=hr", "table=missing"):
            root.ask(f"/ingest?format=json&{target}", "{a broken wage\n")
        root.ask("/write", "a broken wage\n")
        root.post("SELECT wage FROM hr.logs")
        root.sql(*(f"CREATE SEARCH theirs ON {place} AS 'wage'" for place in HIDDEN_SEARCHES))
    root.sql("OPTIMIZE TABLE logs FINAL", "SYSTEM FLUSH TABLE own", "SYSTEM FLUSH TABLE pay.logs")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    users = Users(tmp_path_factory.mktemp("users") / "users")
    for name, limits in USERS.items():
        users.set(name.replace(" ", "-"), *limits)
    servers = [Server(tmp_path_factory.mktemp("data"), *users.flags) for _ in range(2)]
    for has_secrets, server in enumerate(servers):
        fill(server, has_secrets)
    yield servers
    for server in servers:
        server.stop()


@pytest.fixture(params=USERS)
def twins(request, servers):
    return [As(server, request.param.replace(" ", "-")) for server in servers]


def alike(twins, target, body=None):
    replies = [user.ask(target, body) for user in twins]
    seen = [PASSING.sub("", f"{it.status} {it.text} {it.headers.get('x-clickhouse-summary')}") for it in replies]
    assert seen[1] == seen[0], body
    return replies[0]


def test_the_servers_differ_for_an_admin_and_the_users_have_their_own(servers):
    counts = [As(server, "root").sql("SELECT count() FROM logs") for server in servers]
    assert counts == ["40", "15041"]
    assert As(servers[1], "root").sql("SELECT rows_failed FROM system.rules WHERE name = 'number'") == "1"
    for server in servers:
        assert [As(server, name).sql("SELECT count() FROM logs") for name in ("rows", "tested-rows")] == ["40", "40"]
        assert As(server, "tables").sql("SELECT line FROM system.rejected_lines") == "{a broken line of pay"


def test_system_tables(twins):
    tables = alike(
        twins, "/", "SELECT name FROM system.tables WHERE database = 'system' AND name != 'numbers'"
    ).text.split()
    assert {"columns", "parts", "query_log", "rejected_lines", "rules", "saved_searches"} <= set(tables)
    for table in tables:
        columns = alike(twins, "/", f"SELECT name FROM system.columns WHERE database = 'system' AND table = '{table}'")
        steady = [f"`{name}`" for name in columns.text.split() if not re.search(VARYING_COLUMNS, name)]
        alike(twins, "/", f"SELECT {', '.join(steady)} FROM system.{table}")


@pytest.mark.parametrize("table", ["hr.logs", "wages", "hr.v", "hr.copy", "wage"])
def test_a_hidden_table_is_like_a_missing_one(twins, table):
    for sql in [
        "SELECT * FROM {}",
        "SELECT wage FROM {}",
        "SELECT 1 IN {}",
        "SELECT 1 SETTINGS additional_table_filters = {{'system.one': '1 IN (SELECT n FROM {})'}}",
        "EXPLAIN SELECT * FROM {}",
        "DESCRIBE {}",
        "EXISTS {}",
        "SHOW CREATE TABLE {}",
        "INSERT INTO {} (n) VALUES (1)",
        "CREATE TABLE IF NOT EXISTS {} (n UInt8) ORDER BY n",
        "CREATE TABLE pay.copy AS {}",
        "CREATE VIEW pay.v AS SELECT * FROM {}",
        "DROP TABLE IF EXISTS {}",
        "TRUNCATE TABLE IF EXISTS {}",
        "RENAME TABLE own TO {}",
        "SYSTEM FLUSH TABLE {}",
        "CREATE SEARCH theirs ON {} AS 'wage:1'",
        "DROP SEARCH theirs ON {}",
    ]:
        alike(twins, "/", sql.format(table))
    database, _, name = table.rpartition(".")
    assert alike(twins, f"/ingest?table={name}&database={database}", "a line\n").status == 403
    assert alike(twins, "/ui/api/table", json.dumps({"database": database, "table": name, "query": ""})).status >= 400


def test_a_hidden_saved_search_is_like_a_missing_one(twins):
    listing = "SELECT name, table, search, owner FROM system.saved_searches"
    for place in [*HIDDEN_SEARCHES, "logs FOR ROWS ''", "own"]:
        for sql in [
            "DROP SEARCH theirs ON {}",
            "CREATE SEARCH IF NOT EXISTS theirs ON {} AS 'mine'",
            "CREATE SEARCH theirs ON {} AS 'mine'",
            "CREATE OR REPLACE SEARCH theirs ON {} AS 'mine'",
            "DROP SEARCH IF EXISTS theirs ON {}",
        ]:
            alike(twins, "/", sql.format(place))
            assert ("ours" in alike(twins, "/", listing).text) == (twins[0].name in ("tables", "rows"))
    kept = As(twins[1].server, "root").sql("SELECT count() FROM system.saved_searches WHERE search = 'wage'")
    assert kept == str(len(HIDDEN_SEARCHES))


def test_a_hidden_database_is_like_a_missing_one(twins):
    for sql in ["USE hr", "SHOW TABLES FROM hr", "EXISTS DATABASE hr", "SHOW CREATE DATABASE hr", "CREATE DATABASE hr"]:
        alike(twins, "/", sql)
    for sql in ["SHOW DATABASES", "SHOW TABLES", "DROP DATABASE IF EXISTS hr", "KILL QUERY WHERE 1"]:
        alike(twins, "/", sql)
    assert alike(twins, "/?database=hr", "SELECT 1").status == 404


def test_explain_and_counts_of_work(twins):
    for query in [
        "SELECT n FROM logs ORDER BY n LIMIT 3",
        "SELECT ts FROM logs ORDER BY ts DESC LIMIT 1",
        "SELECT count() FROM logs WHERE hasToken(message, 'wage')",
        "SELECT count() FROM logs WHERE n = -7",
        "SELECT level, count() FROM logs GROUP BY level",
        "SELECT countIf(n > 3), countIf(n < 9) FROM logs",
    ]:
        for form in ("EXPLAIN {}", "EXPLAIN indexes = 1 {}", "EXPLAIN ANALYZE {}", "EXPLAIN ESTIMATE {}"):
            alike(twins, "/", form.format(query))
        alike(twins, "/", f"{query} FORMAT JSON")
        for limit in ("max_rows_to_read=50", "max_bytes_to_read=900", "max_rows_to_read=50&read_overflow_mode=break"):
            alike(twins, f"/?{limit}", query)
    alike(
        twins,
        "/",
        "SELECT read_rows, read_bytes, granules_total FROM system.query_log WHERE query_kind = 'Select'",
    )


def test_a_joins_estimates_do_not_ask_the_indexes(servers):
    join = (
        "EXPLAIN SELECT count() FROM logs AS a JOIN numbers(9999) AS b ON a.n = b.number WHERE hasToken(message, '{}')"
    )
    for name, are_alike in [("rows", True), ("tested-rows", True), ("root", False)]:
        present, absent = (As(servers[1], name).sql(join.format(word)).replace(word, "") for word in ("wage", "cage"))
        assert (present == absent) == are_alike


def test_the_native_protocols_progress(servers):
    seen = []
    for server in servers:
        with As(server, "rows").client() as client:
            rows = client.execute("SELECT count() FROM logs WHERE message LIKE '%1%'")
            progress = client.last_query.progress
            seen.append((rows, progress.rows, progress.bytes, progress.total_rows))
    assert seen == [([(13,)], 0, 0, 0)] * 2


@pytest.mark.parametrize("settings", ["", "use_adaptive_join_driver=0", "use_skip_indexes=0"])
def test_errors_that_quote_a_value(twins, settings):
    for sql in [
        "SELECT count() FROM logs WHERE toInt64(message) > 5",
        "SELECT count() FROM logs PREWHERE toInt64(labels['k']) = 1",
        "SELECT count() FROM logs WHERE intDiv(1, n) = 0 OR toUInt8(message) = 1",
        "SELECT count() FROM logs WHERE NOT (n > 5 AND toInt64(message) > 7)",
        "SELECT sum(toInt64(message)), uniqExact(toInt64(labels['k'])) FROM logs",
        "SELECT toInt64(message) % 2 AS odd, count() FROM logs GROUP BY odd ORDER BY odd",
        "SELECT n FROM logs ORDER BY toInt64(message) DESC LIMIT 2",
        "SELECT count() FROM logs AS a JOIN numbers(9) AS b ON toUInt64(a.message) = b.number",
        "SELECT count() FROM (SELECT * FROM logs) WHERE toInt64(message) = 3",
        "SELECT count() FROM logs SETTINGS additional_table_filters = {'logs': 'toInt64(message) > 1'}",
        "CREATE VIEW logs AS SELECT 1 LIMIT (SELECT toUInt8(max(message)) FROM logs)",
        "DELETE FROM logs WHERE toInt64(message) < 0",
    ]:
        reply = alike(twins, f"/?{settings}", sql)
        assert "CANNOT_PARSE" not in reply.text


def test_the_explorers_facets_patterns_and_granules(twins):
    alike(twins, "/ui/api/table", json.dumps({"database": "", "table": "logs", "query": "wage"}))
    alike(twins, "/ui/api/fields", json.dumps({"database": "", "table": "logs", "piece": ""}))
    for sql in [
        "SELECT topK(5)(level), uniq(tenant), min(ts), max(ts) FROM logs",
        "SELECT logTemplate(message) AS pattern, count() FROM logs GROUP BY pattern ORDER BY pattern",
        "SELECT toStartOfHour(ts) AS hour, count() FROM logs GROUP BY hour ORDER BY hour",
        "SELECT DISTINCT arrayJoin(mapValues(labels)) FROM logs",
        "SELECT _row FROM logs WHERE search('*:wage OR n:3')",
    ]:
        question = {"sql": sql, "database": "", "switchedOff": [], "maxRows": 100, "withGranules": True}
        alike(twins, "/ui/api/query", json.dumps(question))


@pytest.mark.parametrize("route", ["patterns", "why"])
def test_patterns_and_changes(twins, route):
    # The first baseline has only hidden rows.
    for start in ("00:00", "00:30"):
        period = {"from": f"2026-01-01T{start}:00Z", "to": "2026-01-01T01:00:00Z"}
        question = {"database": "", "table": "logs", "search": "", "zone": "UTC", "arrived": "99999"} | period
        alike(twins, f"/ui/api/{route}", json.dumps(question))


def test_the_failure_of_anothers_view(servers):
    root, team = As(servers[1], "root"), As(servers[1], "tables")
    root.sql(
        "CREATE MATERIALIZED VIEW hr.wages TO wages AS "
        "SELECT toInt64(w.message) AS n FROM own JOIN wages AS w USING level"
    )
    try:
        assert "wage" not in team.refusal("INSERT INTO own (level) VALUES ('fatal')", "CANNOT_PARSE_TEXT")
        assert "wage" not in team.refusal("ALTER TABLE own DROP COLUMN level", "ILLEGAL_COLUMN")
        assert team.ask("/ingest?table=own&format=json", '{"level": "fatal"}').status == 200
        assert "wage" in root.sql("SELECT reason FROM system.rejected_lines WHERE reason LIKE 'The view%'")
        assert "wage" not in team.sql("SELECT * FROM system.rejected_lines")
        assert "wage" not in team.sql("SELECT * FROM system.tables")
    finally:
        root.sql("DROP VIEW hr.wages", "DELETE FROM own WHERE level = 'fatal'")
