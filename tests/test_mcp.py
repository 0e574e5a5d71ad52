"""The Model Context Protocol, with its official Python client, over both transports."""

import json
import subprocess
from contextlib import contextmanager
from functools import partial

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from conftest import BINARY, ENDLESS, PATIENCE, Server, wait_until
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from shop_logs import FAILURES, INCIDENT, QUIET, ROWS, oldest_first, statements
from teams import PASSWORD, As, Users, ask

TOOLS = {"list_tables", "list_fields", "search", "patterns", "why", "sql"}
DURING = {"from": INCIDENT[0], "to": INCIDENT[1]}
RUNNING = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sum(number%'"


class Agent:
    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def start(self, tool, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def text(self, tool, is_error, **arguments):
        result = self.start(tool, **arguments).result(PATIENCE)
        (content,) = result.content
        assert result.is_error == is_error, content.text
        return content.text

    def call(self, tool, **arguments):
        return json.loads(self.text(tool, False, **arguments))

    def refusal(self, tool, **arguments):
        return self.text(tool, True, **arguments)


@contextmanager
def connected(transport, **options):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(transport, **options)) as client:
        yield Agent(portal, client)


def command(*flags, **variables):
    return StdioServerParameters(command=str(BINARY), args=["mcp", *map(str, flags)], env=variables)


def over_http(server, token):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE, trust_env=False)
    return streamable_http_client(f"http://127.0.0.1:{server.http}/mcp", http_client=http)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    users = Users(tmp_path_factory.mktemp("users") / "users")
    users.set("web", "write", "--only", "default.logs", "--rows", 'team:"web"')
    users.set("shipper", "ingest")
    token = users.run("token", "web", "--label", "agent")
    server = Server(tmp_path_factory.mktemp("data"), *users.flags)
    server.token = token
    As(server, "root").sql(
        *statements(), "CREATE DATABASE other", "CREATE TABLE other.jobs ORDER BY () AS SELECT 'x' AS msg"
    )
    yield server
    server.stop()


@pytest.fixture(scope="module", params=["stdio", "http"])
def connect(request, server):
    def as_user(name, secret=PASSWORD, **options):
        if request.param == "http":
            return connected(over_http(server, f"{name}:{secret}" if secret == PASSWORD else secret), **options)
        return connected(command("--port", server.native, "--user", name, GRAINLOG_PASSWORD=secret), **options)

    return as_user


@pytest.fixture(scope="module")
def admin(connect):
    with connect("root") as agent:
        yield agent


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_tools_describe_themselves_to_new_and_old_clients(connect, mode):
    with connect("root", mode=mode) as agent:
        tools = {tool.name: tool for tool in agent.portal.call(agent.client.list_tools).tools}
        assert agent.call("sql", sql="SELECT 1")["rows"] == [[1]]
    assert set(tools) == TOOLS
    for tool in tools.values():
        assert tool.annotations.read_only_hint
        assert all(argument["description"] for argument in tool.input_schema["properties"].values())
    assert "status:>=500" in tools["search"].description


def test_tables_and_fields_are_listed(admin):
    tables = admin.call("list_tables")["tables"]
    assert [(it["database"], it["table"], it["rows"], it["message_column"]) for it in tables] == [
        ("default", "logs", len(ROWS), "message"),
        ("default", "otel", 10, "Body"),
        ("other", "jobs", 1, "msg"),
    ]
    assert admin.call("list_tables", name_contains="OTE")["tables"] == [tables[1]]
    fields = {it["name"]: it["type"] for it in admin.call("list_fields", table="otel")["fields"]}
    assert {
        "Body": "String",
        "namespace": "String",
        "k8s.pod.name": "key",
        "http.method": "key",
    }.items() <= fields.items()
    named = admin.call("list_fields", table="otel", name_contains="NAMESPACE")["fields"]
    assert [it["name"] for it in named] == ["namespace", "k8s.namespace.name"]
    assert admin.call("list_fields", database="other", table="jobs") == {"fields": [{"name": "msg", "type": "String"}]}


def test_a_search_gives_the_newest_lines_and_counts_all(admin):
    found = admin.call("search", search="level:error", limit=3, **DURING)
    assert (found["matches"], found["lines"]) == (len(FAILURES), oldest_first(FAILURES)[::-1][:3])
    assert "more than these 3" in found["cut"]
    posted = admin.call("search", table="otel", search="http.method:POST", fields=["Body", "k8s.pod.name"], limit=1)
    assert posted == {"matches": 1, "lines": [{"Body": "step 4", "k8s.pod.name": "cart-0"}]}
    assert "Try: level:error" in admin.call("search", search="level=error")["hints"][0]


def test_patterns_and_why_lead_to_their_lines(admin):
    patterns = admin.call("patterns", limit=2)
    assert (patterns["rows"], patterns["distinct"], len(patterns["patterns"])) == (len(ROWS), 3, 2)
    assert "more than these 2" in patterns["cut"]
    new = next(it for it in admin.call("why", **DURING)["changes"] if it["kind"] == "pattern")
    assert (new["change"], new["rows"], new["expected"]) == ("new", len(FAILURES), 0)
    assert admin.call("search", search=new["search"])["matches"] == len(FAILURES)
    quiet = {"from": QUIET[0], "to": QUIET[1], "baseline_from": "2024-03-01T10:10:00Z", "baseline_to": QUIET[0]}
    assert admin.call("why", **quiet)["changes"] == []


def test_sql_gives_exact_values_and_zoned_times(admin):
    found = admin.call("sql", sql=f"SELECT min(ts) AS first, {2**64 - 1} AS big, NULL AS none FROM logs FORMAT CSV;")
    assert [column["name"] for column in found["columns"]] == ["first", "big", "none"]
    assert found["rows"] == [["2024-03-01T10:00:00.000Z", 2**64 - 1, None]]
    assert admin.call("sql", sql="SELECT msg FROM jobs WHERE 0", database="other") == {
        "columns": [{"name": "msg", "type": "String"}],
        "rows": [],
    }


def test_results_are_bounded_and_say_so(admin):
    sql = partial(admin.call, "sql")
    assert "cut" not in sql(sql="SELECT * FROM numbers(5)", limit=5)
    endless = sql(sql="SELECT * FROM numbers(1000000000000000)", limit=5)
    assert (endless["rows"], "more than these 5" in endless["cut"]) == ([[n] for n in range(5)], True)
    wide = admin.text("sql", False, sql="SELECT repeat('é', 1000) FROM numbers(1000)", limit=1000)
    assert 60_000 < len(wide.encode()) < 66_000
    assert "fit in 64 KiB" in json.loads(wide)["cut"]
    ((text, numbers),) = sql(sql="SELECT repeat('€', 100000), range(100000)")["rows"]
    assert text == "€" * 1365 + "… [cut: 295905 more bytes]"
    assert (numbers[:7], numbers[-12:]) == ("[0,1,2,", " more bytes]")
    assert "fit in 64 KiB" in admin.call("search", limit=1000)["cut"]
    assert len(admin.refusal("sql", sql="SELECT " + ", ".join(f"1 AS {'c' * 900}{n}" for n in range(99)))) < 200


def test_a_statement_stops_at_its_time_limit_or_when_it_is_cancelled(admin, server):
    root = As(server, "root")
    refusal = admin.refusal("sql", sql=f"{ENDLESS} SETTINGS max_execution_time = 0", timeout_seconds=1)
    assert refusal.startswith("TIMEOUT_EXCEEDED")
    wait_until(lambda: root.sql(RUNNING) == "0")
    call = admin.start("sql", sql=ENDLESS)
    wait_until(lambda: root.sql(RUNNING) == "1")
    assert "only reads" in admin.refusal("sql", sql="/* SELECT */ KILL QUERY WHERE 1")
    assert root.sql(RUNNING) == "1"
    call.cancel()
    wait_until(lambda: root.sql(RUNNING) == "0")


def test_sql_changes_nothing_even_for_an_admin(admin, server):
    for sql in [
        "DROP TABLE logs",
        "INSERT INTO logs (n) VALUES (1)",
        "WITH 1 AS n INSERT INTO logs (n) SELECT n",
        "TRUNCATE logs SETTINGS readonly = 0",
        "SET readonly = 0",
        "SET limit = 1",
        "USE other",
        "SELECT 1; DROP TABLE logs",
        "EXPLAIN ANALYZE DELETE FROM logs WHERE 1",
        "(DROP TABLE logs)",
        "SYSTEM STOP MERGES",
        "CREATE ALERT a EVERY 1 MINUTE AS SELECT 1",
    ]:
        assert admin.refusal("sql", sql=sql).startswith(("READONLY", "SYNTAX_ERROR", "NOT_IMPLEMENTED")), sql
    assert As(server, "root").sql("SELECT count() FROM logs") == str(len(ROWS))
    assert admin.call("sql", sql="SELECT DISTINCT host FROM logs ORDER BY host")["rows"] == [["a"], ["b"]]


def test_a_mistake_is_a_tool_error_that_says_what_to_do(admin):
    for tool, arguments, cause in [
        ("search", {"query": "x"}, "unknown field `query`, expected one of `search`"),
        ("search", {"search": "levl:x"}, "Did you mean `level`?"),
        ("search", {"table": "otel", "search": "http.metod:GET"}, "Try: http.method:GET"),
        ("search", {"from": "yesterday"}, "`from` is no time"),
        ("search", {"limit": 1001}, "from 1 to 1000"),
        ("patterns", {"table": "lgos"}, "UNKNOWN_TABLE"),
        ("why", {}, "Say with `from`"),
        ("why", DURING | {"baseline_from": "1d"}, "both its start and its end"),
        ("sql", {"sql": "SELECT mesage FROM logs"}, "`message`"),
        ("list_fields", {"database": "nowhere"}, "UNKNOWN_DATABASE"),
    ]:
        assert cause in admin.refusal(tool, **arguments)


def test_a_team_sees_only_its_own_tables_and_rows(connect, server):
    own = [row for row in ROWS if row["team"] == "web"]
    with connect("web", server.token) as agent:
        assert [(it["table"], it.get("rows")) for it in agent.call("list_tables")["tables"]] == [("logs", None)]
        assert agent.call("search")["matches"] == agent.call("patterns")["rows"] == len(own)
        assert agent.call("sql", sql="SELECT team, count() FROM logs GROUP BY team")["rows"] == [["web", len(own)]]
        assert agent.call("search", search="ledg") == {"matches": 0, "lines": []}
        assert "ledger" not in agent.text("why", False, **DURING)
        for tool in ["list_fields", "search", "patterns"]:
            hidden, missing = (agent.refusal(tool, table=name).replace(name, "") for name in ["otel", "zzzz"])
            assert hidden == missing
    with connect("shipper") as agent:
        for tool, arguments in [("search", {}), ("list_fields", {}), ("sql", {"sql": "SELECT * FROM logs"})]:
            assert agent.refusal(tool, **arguments).startswith("ACCESS_DENIED")


def test_the_http_route_needs_a_login_and_its_own_origin(server):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    login = headers | {"Authorization": f"Bearer {server.token}"}
    assert ask(server, headers, "/mcp", body).status == 401
    assert ask(server, headers | {"Authorization": "Bearer root:wrong"}, "/mcp", body).status == 403
    assert ask(server, login | {"Origin": "https://other.example"}, "/mcp", body).status == 403
    assert ask(server, login | {"Host": "logs.example"}, "/mcp", body).status == 200
    assert ask(server, login, "/mcp").status == 405


def test_a_server_with_no_users_needs_no_login_and_logs_no_request(tmp_path):
    with (tmp_path / "log").open("w") as log:
        server = Server(tmp_path / "data", stderr=log)
    try:
        before = (tmp_path / "log").read_text()
        with connected(f"http://127.0.0.1:{server.http}/mcp") as agent:
            assert agent.call("list_tables") == {"tables": []}
        assert (tmp_path / "log").read_text() == before
        assert ask(server, {"Host": "rebound.example", "Origin": "http://rebound.example"}, "/mcp", "{}").status == 403
    finally:
        server.stop()


def test_the_command_serves_a_data_folder(tmp_path):
    run = partial(subprocess.run, capture_output=True, text=True, timeout=PATIENCE, input="")
    failed = run([BINARY, "mcp", "--data", tmp_path])
    assert (failed.returncode, "is not a data folder" in failed.stderr, list(tmp_path.iterdir())) == (1, True, [])
    run([BINARY, "query", "--data", tmp_path, "CREATE TABLE logs ORDER BY () AS SELECT 'hello' AS message"], check=True)
    with connected(command("--data", tmp_path)) as agent:
        assert agent.refusal("sql", sql="DROP TABLE logs").startswith("READONLY")
        assert agent.call("search", search="hello") == {"matches": 1, "lines": [{"message": "hello"}]}
    assert run([BINARY, "mcp", "--data", tmp_path]).returncode == 0


def test_the_command_outlasts_its_server_but_not_a_wrong_password(tmp_path):
    server = Server(tmp_path)
    wrong = [BINARY, "mcp", "--port", str(server.native), "--password", "wrong"]
    assert subprocess.run(wrong, input=b"", capture_output=True, timeout=PATIENCE).returncode == 1
    server.stop()
    with connected(command("--port", server.native)) as agent:
        assert "Cannot connect" in agent.refusal("list_tables")
        server.start()
        try:
            assert agent.call("list_tables") == {"tables": []}
        finally:
            server.stop()
