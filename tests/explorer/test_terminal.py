"""`grainlog search`."""

import json
import subprocess
import time

import pytest
from conftest import BINARY, PATIENCE

from .logs import ROWS, SECOND, START, send

pytestmark = pytest.mark.usefixtures("logs")


def command(server, *arguments):
    return [BINARY, "search", *arguments, "--port", str(server.native)]


def search(server, *arguments):
    return subprocess.run(command(server, *arguments), capture_output=True, text=True, timeout=PATIENCE)


def test_it_prints_the_latest_matches_oldest_first(server):
    found = search(server, "-service:cron refused", "--limit", "7", "--json")
    expected = [row["message"] for row in ROWS if "REFUSED" in row["message"] and row["service"] != "cron"]
    assert [json.loads(line)["message"] for line in found.stdout.splitlines()] == expected[-7:]
    assert "--limit prints more" in found.stderr


def test_a_line_has_every_field_and_cannot_command_the_terminal(server, table):
    send(server, table, [{"ts": START, "who": "a b", "message": "red \x1b[31m", "level": "warn", "n": 5}])
    line = '2024-03-01T10:00:00.000000000Z warn red \\u{1b}[31m who="a b" n=5\n'
    assert search(server, "--table", table).stdout == line


def test_since_and_follow(server, table):
    old = time.time_ns() - 7200 * SECOND
    send(server, table, [{"message": "hit old", "ts": old}, {"message": "hit recent"}])
    arguments = command(server, "hit", "--table", table, "--since", "1h", "--follow", "--json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert json.loads(follower.stdout.readline())["message"] == "hit recent"
            late = {"message": "hit late", "ts": old + 5400 * SECOND}
            send(server, table, [{"message": "miss"}, {"message": "hit new"}, late])
            assert [json.loads(follower.stdout.readline())["message"] for _ in range(2)] == ["hit new", "hit late"]
        finally:
            follower.kill()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["a levl:x"], 1, "Did you mean `level`?\n  a levl:x\n    ^^^^"),
        (["--table", "lgos"], 1, "lgos"),
        (["--since", "soon"], 2, "one of s, m, h, d and w"),
        (["--folow"], 2, "no such flag"),
    ],
)
def test_a_mistake_names_its_cause(server, arguments, status, cause):
    failed = search(server, *arguments)
    assert (failed.returncode, failed.stdout) == (status, "")
    assert cause in failed.stderr
