"""The flags, the output and the errors of `grainlog search`, `patterns` and `why`."""

import json
import random
import subprocess
from functools import partial

import pytest
from conftest import BINARY, PATIENCE, Server
from shop_logs import FAILURES, INCIDENT, QUIET, ROWS, oldest_first, statements

ALL = ("--limit", len(ROWS))
DURING = ("--from", INCIDENT[0], "--to", INCIDENT[1])


def grainlog(*arguments, status=0):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == status, done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def run(server):
    for sql in statements():
        server.post(sql)
    return lambda command, *arguments, **options: grainlog(command, "--port", server.native, *arguments, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("folder"))
    for sql in statements():
        server.post(sql)
    server.stop()
    return server.data


def test_json_has_the_keys_of_the_row_and_times_in_utc(run):
    found = run("search", "--json", *ALL)
    assert (json_lines(found), found.stderr) == (oldest_first(ROWS), "")


def test_every_time_has_a_zone(run, server, table):
    server.post(
        f"CREATE TABLE {table} (ts DateTime('Europe/Berlin'), due Nullable(DateTime('Asia/Tokyo')), "
        "tries Array(DateTime('Europe/Berlin')), big UInt64, message String) ORDER BY ts"
    )
    # Berlin's clocks show 02:30 at both of these times.
    twice = ["2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z"]
    rows = [{"ts": twice[0], "due": twice[1]}, {"ts": twice[1]}]
    rows = [row | {"tries": twice, "big": 2**64 - 1, "message": "m"} for row in rows]
    server.post(f"INSERT INTO {table} FORMAT JSONEachRow", "\n".join(map(json.dumps, rows)))
    assert json_lines(run("search", "--table", table, "--json")) == rows
    first = run("search", "--table", table).stdout.splitlines()[0]
    assert first == f"{twice[0]} m due={twice[1]} tries=['{twice[0]}','{twice[1]}'] big={2**64 - 1}"


def test_a_period_includes_its_start_and_not_its_end(run):
    expected = [row for row in oldest_first(ROWS) if "2024-03-01T11:00" < row["ts"] < "2024-03-01T11:10"]
    assert expected[0]["ts"] == "2024-03-01T11:00:00.000Z"
    for start, end in [QUIET, ("2024-03-01T12:00+01:00", "2024-03-01 11:10")]:
        assert json_lines(run("search", "--from", start, "--to", end, "--json", *ALL)) == expected
        assert run("search", "--from", start, "--to", end, "--count").stdout == f"{len(expected)}\n"


def test_ages_count_back_from_now(run, server, table):
    hours = "SELECT now() - 3600 * number - 1800 AS ts, toString(number) AS message FROM numbers(4)"
    server.post(f"CREATE TABLE {table} ORDER BY ts AS {hours}")
    for flags, expected in [
        (["--from", "3h", "--to", "1h"], "2 1"),
        (["--since", "120m"], "1 0"),
        (["--from", "-1h", "--to", "now"], "0"),
        (["--to", "2h59m"], "3"),
    ]:
        assert run("search", "--table", table, "--fields", "message", *flags).stdout.split() == expected.split()


def test_a_count_is_of_every_match(run):
    assert json_lines(run("search", "level:error", "--count", "--limit", 1, "--json")) == [{"count": len(FAILURES)}]
    assert run("search", "nowhere", "--count").stdout == "0\n"


def test_fields_are_chosen_by_their_own_names(run):
    assert (
        run("search", "n:[2 TO 3]", "--fields", "user, N", "--fields", "level").stdout == "n=2 info\nuser=u3 n=3 info\n"
    )
    otel = partial(run, "search", "--table", "otel", "--limit", 6, "--json", "--fields")
    assert json_lines(otel("Body,http.method,ResourceAttributes.k8s.pod.name,namespace"))[:2] == [
        {"Body": "step 4", "http.method": "POST", "ResourceAttributes.k8s.pod.name": "cart-0", "namespace": "shop"},
        {"Body": "step 5", "ResourceAttributes.k8s.pod.name": "cart-1", "namespace": "shop"},
    ]
    assert json_lines(otel("level"))[0] == {"SeverityText": "INFO"}
    assert "Did you mean `http.method`?" in otel("Body,http.metod", status=1).stderr
    assert "Did you mean `service`?" in run("search", "--fields", "servce", status=1).stderr


def test_later_keys_and_spilled_values_are_fields_too(run, server, table):
    keys = ",".join(f"k{n}=1i" for n in range(1100))
    lines = f'{table} {keys},status=200i 1000\n{table} late=2i,seen=5000000t,status="failed" 2000\n'
    server.request("POST", "/write", lines)
    found = json_lines(run("search", "--table", table, "--json", "--fields", "k1099,late,seen,status"))
    assert found[0] == {"k1099": 1, "status": 200}
    assert found[1] == {"late": 2, "seen": "1970-01-01T00:00:05.000000000Z", "status_str": "failed"}


def expected_runs(matches, before, after):
    """By a plain scan of each source's lines."""
    runs = []
    for source in {(row["service"], row["host"]) for row in matches}:
        lines = [row["n"] for row in oldest_first(ROWS) if (row["service"], row["host"]) == source]
        places = [lines.index(row["n"]) for row in matches if row["n"] in lines]
        shown = {near for at in places for near in range(max(0, at - before), min(len(lines), at + after + 1))}
        for at in sorted(shown):
            if at - 1 not in shown:
                runs.append([])
            runs[-1].append((lines[at], at in places))
    rank = {row["n"]: place for place, row in enumerate(matches)}
    return sorted(runs, key=lambda run: min(rank[n] for n, is_match in run if is_match))


@pytest.mark.parametrize("seed", range(6))
def test_context_is_from_the_same_source_with_no_line_twice(run, seed):
    rng = random.Random(seed)
    first = [0, len(ROWS) - 80, rng.randrange(2000)][seed % 3]
    matches = oldest_first(rng.sample(ROWS[first : first + 80], 12))
    before, after = rng.randrange(4), rng.randrange(4)
    search = f"n:IN [{' '.join(str(row['n']) for row in matches)}]"
    runs = {}
    for found in json_lines(run("search", search, "-C", before, "-A", after, "--json", "--fields", "n")):
        runs.setdefault(found["run"], []).append((found["line"]["n"], found["match"]))
    assert list(runs.values()) == expected_runs(matches, before, after)


def test_context_keeps_to_a_pod_and_reaches_past_the_period(run):
    found = run("search", "-B1", "4 OR 9", "--table", "otel", "--fields", "Body", "--from", "2024-03-01T10:00:04Z")
    assert found.stdout == "  step 2\n> step 4\n--\n  step 7\n> step 9\n"


def test_context_finds_a_source_that_is_nested(run, server, table):
    rows = [{"message": f"step {n}", "ctx": {"host": {"name": "ab"[n % 2]}}} for n in range(4)]
    server.request("POST", f"/ingest?table={table}", "".join(json.dumps(row) + "\n" for row in rows).encode())
    assert run("search", "3", "-B1", "--table", table, "--fields", "message").stdout == "  step 1\n> step 3\n"


def test_context_goes_by_arrival_where_there_is_no_time(run, server, table):
    for name, column in [(table, "n UInt8"), (f"{table}_null", "ts Nullable(DateTime)")]:
        server.post(f"CREATE TABLE {name} ({column}, message String) ORDER BY message")
        server.post(f"INSERT INTO {name} (message) VALUES ('z'), ('b'), ('hit\\n> fake'), ('y'), ('a')")
        found = run("search", "hit", "--table", name, "-C", 1, "--fields", "message")
        assert found.stdout == "  b\n> hit\n    > fake\n  y\n"


def test_a_chosen_entry_keeps_its_type(run, server, table):
    server.post(f"CREATE TABLE {table} (message String, sizes Map(String, UInt64), doc JSON) ORDER BY ()")
    row = {"message": "m", "sizes": {"a.b": 2**64 - 1}, "doc": {"user": {"id": 7, "admin": True}}}
    server.post(f"INSERT INTO {table} FORMAT JSONEachRow", json.dumps(row))
    assert json_lines(run("search", "--table", table, "--json")) == [row]
    chosen = json_lines(run("search", "--table", table, "--json", "--fields", "a.b,user.id,doc.user.admin"))
    assert chosen == [{"a.b": 2**64 - 1, "user.id": 7, "doc.user.admin": True}]


def test_patterns_are_counted_and_their_searches_find_them(run):
    found = json_lines(run("patterns", "--json"))
    words = ["served", "cache", "ledger"]
    assert [it["rows"] for it in found] == [sum(row["message"].startswith(word) for row in ROWS) for word in words]
    for pattern in found:
        assert run("search", pattern["search"], "--count").stdout == f"{pattern['rows']}\n"
    text = run("patterns", "level:error", *DURING)
    assert text.stdout.split() == [str(len(FAILURES)), "100.0%", "error", *found[2]["pattern"].split()]
    assert "the commonest 1 of 3 patterns" in run("patterns", "--limit", 1).stderr


def test_why_finds_the_incident_and_nothing_in_a_quiet_time(run):
    for baseline in [(), ("--baseline-from", QUIET[0], "--baseline-to", QUIET[1])]:
        new = next(it for it in json_lines(run("why", *DURING, *baseline, "--json")) if it["kind"] == "pattern")
        assert (new["what"].split()[0], new["rows"], new["expected"]) == ("ledger", len(FAILURES), 0)
        assert run("search", new["search"], *DURING, "--count").stdout == f"{len(FAILURES)}\n"
    text = run("why", *DURING).stdout
    assert f"new: {new['what']}\n  {len(FAILURES)} rows, against 0 expected\n" in text
    assert f"  search: {new['search']}\n" in text
    for flags in [(), ("--json",)]:
        quiet = run("why", "--from", QUIET[0], "--to", QUIET[1], *flags)
        assert (quiet.stdout, quiet.stderr.startswith("Nothing stands out.")) == ("", True)


def test_why_runs_until_now_and_log_text_cannot_command_the_terminal(run, server, table):
    hostile = "red \x1b[31m \x9b \u202e alarm"
    message = f"if(number < 500 AND number % 2 = 0, '{hostile}', 'all is well') AS message"
    server.post(f"CREATE TABLE {table} ORDER BY ts AS SELECT now() - number - 1 AS ts, {message} FROM numbers(6000)")
    for command in ["search", "patterns", "why"]:
        text, as_json = (run(command, "--table", table, "--from", "10m", *flag) for flag in [(), ("--json",)])
        assert r"\u{9b} \u{202e} alarm" in text.stdout
        assert not set("\x1b\x9b\u202e") & set(text.stdout + as_json.stdout)
        assert any(hostile in it.values() for it in json_lines(as_json))


@pytest.mark.parametrize("command", [("search", "-C", 1, "--limit", 5), ("patterns",), ("why", *DURING)])
def test_a_data_folder_answers_as_a_server_does(run, server, folder, tmp_path, command):
    assert grainlog(*command, "--data", folder).stdout == run(*command).stdout != ""
    (tmp_path / "empty").mkdir()
    for wrong in ["missing", "empty"]:
        assert "is not a data folder" in grainlog(*command, "--data", tmp_path / wrong, status=1).stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "empty"]
    assert "with --host and --port" in grainlog(*command, "--data", server.data, status=1).stderr


def test_a_search_that_finds_nothing_gets_a_hint(run):
    for command in ["search", "patterns"]:
        found = run(command, "level=error")
        assert (found.stdout, "Try: level:error\n" in found.stderr) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["search", "levl:x"], 1, "Did you mean `level`?\n  levl:x\n  ^^^^"),
        (["patterns", "-http.metod:GET", "--table", "otel"], 1, "Did you mean `http.method`?"),
        (["search", "ServiceNme:x", "--table", "otel"], 1, "Try: ServiceName:x"),
        (["why", "(a", *DURING], 1, "\n  (a\n"),
        (["patterns", "--table", "lgos"], 1, "lgos"),
        (["search", "--from", "1h", "--to", "2h"], 1, "must be before the end"),
        (["why", "--from", "2200-01-01"], 1, "must be before the end"),
        (["search", "--to", "30"], 2, "an age such as 15m"),
        (["search", "--count", "-C", "1"], 2, "cannot be used with"),
        (["search", "--follow", "-A", "1"], 2, "cannot be used with"),
        (["search", "--data", "."], 2, "cannot be used with"),
        (["why"], 2, "--from"),
        (["why", *DURING, "--baseline-from", "1d"], 2, "--baseline-to"),
    ],
)
def test_a_mistake_names_its_cause_in_text_and_in_json(run, arguments, status, cause):
    text, as_json = run(*arguments, status=status), run(*arguments, "--json", status=status)
    assert (text.stdout, as_json.stdout) == ("", "")
    assert cause in text.stderr
    assert text.stderr.count("There is no field") <= 1
    assert cause in json.loads(as_json.stderr)["exception"]


def test_a_senders_message_and_level_do_not_hide_the_declared_ones(server, table):
    server.post(f"CREATE TABLE {table} (Timestamp DateTime64(9), SeverityText String, Body String) ORDER BY Timestamp")
    server.post(f"INSERT INTO {table} VALUES (1, 'ERROR', 'disk is full'), (2, 'INFO', 'all is well')")
    sent = '{"level":"error","message":"queue is full"}\n{"level":"info","message":"queue is empty"}\n'
    server.request("POST", f"/ingest?table={table}", sent)

    def count(search):
        return int(server.post(f"SELECT count() FROM {table} WHERE search('{search}')"))

    roles = server.post(f"SELECT message_column, level_column FROM system.tables WHERE name = '{table}'")
    assert roles.split() == [b"Body", b"SeverityText"]
    expected = {"full": 2, "-full": 2, "level:error": 2, "-level:>=warn": 2, "message:full": 1, "Body:full": 1}
    assert {search: count(search) for search in expected} == expected
    server.post(f"ALTER TABLE {table} ADD RULE body SET Body = message WHERE message IS NOT NULL")
    server.request("POST", f"/ingest?table={table}", sent)
    assert count("Body:queue") == 2
