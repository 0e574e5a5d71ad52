"""Where results would be JSON, errors are JSON too."""

import json
import subprocess
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlencode

import pytest
from conftest import BINARY, PATIENCE

MISSING = "SELECT * FROM missing"
# Its rows fill more than a reply's buffer before it fails.
FAILS_LATE = "SELECT repeat('x', 30) AS text, throwIf(number = 70000) AS late FROM numbers(80000)"


def post(server, sql, **parameters):
    with closing(HTTPConnection("127.0.0.1", server.http, timeout=PATIENCE)) as connection:
        connection.request("POST", f"/?{urlencode(parameters)}", sql.encode())
        reply = connection.getresponse()
        return reply, reply.read().decode()


def run(*arguments, stdin=""):
    return subprocess.run([BINARY, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize(
    "sql",
    [
        MISSING,
        "SELECT ) AS a_name_that_is_longer_than_what_an_error_quotes",
        "SELECT throwIf(number = 1, 'a \"b\"\\n') FROM numbers(2)",
    ],
)
def test_http_gives_an_error_in_the_shape_of_the_format(server, sql):
    plain, text = post(server, sql)
    assert text.startswith("Code: ")
    shapes = {
        "JSON": lambda error: {"meta": [], "data": [], "rows": 0, "exception": error},
        "JSONCompact": lambda error: {"meta": [], "data": [], "rows": 0, "exception": error},
        "JSONEachRow": lambda error: {"exception": error},
        "JSONCompactEachRow": lambda error: [error],
    }
    for name, shape in shapes.items():
        for reply, body in [post(server, f"{sql} FORMAT {name}"), post(server, sql, default_format=name)]:
            assert json.loads(body) == shape(text.rstrip("\n"))
            assert reply.headers["X-ClickHouse-Exception-Code"] == plain.headers["X-ClickHouse-Exception-Code"]
            assert (reply.status, "json" in reply.headers["Content-Type"]) == (plain.status, True)


def test_an_error_stays_text_under_other_formats_or_the_setting(server, table):
    server.post(f"CREATE TABLE {table} (n UInt8) ORDER BY n")
    off = "http_write_exception_in_output_format"
    server.post(f"SET {off} = 0", session_id="plain")
    for sql, parameters in [
        (f"{MISSING} FORMAT CSV", {"default_format": "JSON"}),
        (f'INSERT INTO {table} FORMAT JSONEachRow\n{{"n": "x"}}', {}),
        (f"{MISSING} FORMAT JSON", {off: "false"}),
        (f"{MISSING} FORMAT JSON SETTINGS {off} = 0", {off: 1}),
        (f"{MISSING} FORMAT JSON", {"session_id": "plain"}),
        ("SELECT throwIf(number = 1) FROM numbers(2) FORMAT JSON", {off: 0}),
    ]:
        assert post(server, sql, **parameters)[1].startswith("Code: "), sql


@pytest.mark.parametrize("name", ["JSON", "JSONEachRow"])
def test_a_late_error_ends_the_json_and_still_cuts_the_connection(server, name):
    with pytest.raises(IncompleteRead) as cut:
        post(server, f"{FAILS_LATE} FORMAT {name}")
    body = cut.value.partial
    last = json.loads(body if name == "JSON" else body.splitlines()[-1])
    assert last["exception"].endswith("(FUNCTION_THROW_IF_VALUE_IS_NON_ZERO)")


def test_the_client_fails_in_json(server):
    client = ["client", "--port", server.native]
    for failed in [
        run(*client, "--format", "JSONEachRow", "--query", MISSING),
        run(*client, "--query", f"{MISSING} FORMAT JSON"),
        run(*client, stdin=f"SET max_threads = 1;\n{MISSING} FORMAT JSONCompact"),
    ]:
        error = json.loads(failed.stderr)
        assert (failed.returncode, failed.stdout, error["code"], error["name"]) == (1, "", 60, "UNKNOWN_TABLE")
        assert "missing" in error["exception"]
    assert run(*client, "--format", "JSON", "--query", f"{MISSING} FORMAT CSV").stderr.startswith("Code: 60")
    assert run(*client, "--query", "INSERT INTO missing FORMAT JSONEachRow {}").stderr.startswith("Code: 60")
    wrong_port = run("client", "--port", server.http, "--query", "SELECT 1 FORMAT JSON", "--secure")
    assert (wrong_port.returncode, json.loads(wrong_port.stderr)["name"]) == (1, "NETWORK_ERROR")


def test_a_query_on_a_folder_and_a_wrong_flag_fail_in_json(tmp_path):
    query = ["query", "--data", tmp_path]
    for failed, status, name in [
        (run(*query, "-f", "JSON", MISSING), 1, "UNKNOWN_TABLE"),
        (run(*query, "-", stdin=f"{MISSING} FORMAT JSONEachRow"), 1, "UNKNOWN_TABLE"),
        (run("query", "--data", tmp_path / "missing", "--format=ndjson", "SELECT 1"), 1, None),
        (run(*query, "--format=ndjson"), 2, "BAD_ARGUMENTS"),
        (run("client", "--port", "none", "--format", "JSON"), 2, "BAD_ARGUMENTS"),
    ]:
        assert (failed.returncode, failed.stdout, json.loads(failed.stderr).get("name")) == (status, "", name)
    assert run(*query, MISSING).stderr.startswith("grainlog: Code: 60")
