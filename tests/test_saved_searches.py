"""CREATE SEARCH, DROP SEARCH and system.saved_searches."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from conftest import Refusal, Server, wait_until
from stores import kill, run, sql
from teams import As, Users, reload

pytest_plugins = ["stores", "teams"]

TABLE = "(ts DateTime, tenant String, level String, message String) ORDER BY ts"
PAY, HR = 'tenant:"pay"', 'tenant:"hr"'
# JSON takes six bytes for each of these characters. So this many rounds outdate over 1 MiB, and the journal is tidied.
BULKY, ROUNDS_TO_TIDY = "\x01" * 16_000, 13
USERS = {
    "ana": ("read",),
    "bob": ("write",),
    "owner": ("admin", "--only", "default.logs"),
    "pay": ("read", "--rows", PAY),
    "pay2": ("read", "--only", "default.logs", "--rows", PAY),
    "pay-admin": ("admin", "--rows", PAY),
    "hr": ("read", "--rows", HR),
    "shipper": ("ingest",),
}


def quoted(text, quote="'"):
    return quote + text.replace("\\", "\\\\").replace(quote, f"\\{quote}") + quote


def stored(server):
    return sql(server, "SELECT * FROM system.saved_searches")


def rows_of(user, columns):
    reply = user.sql(f"SELECT {columns} FROM system.saved_searches FORMAT JSONCompact")
    return [tuple(row) for row in json.loads(reply)["data"]]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    users = Users(tmp_path_factory.mktemp("users") / "users")
    for name, limits in USERS.items():
        users.set(name, *limits)
    server = Server(tmp_path_factory.mktemp("data"), *users.flags)
    As(server, "root").sql(f"CREATE TABLE logs {TABLE}", f"CREATE TABLE wages {TABLE}")
    yield server
    server.stop()


@pytest.fixture
def team(shared):
    """Each user by name, with no search saved."""
    team = {name: As(shared, name) for name in ["root", *USERS]}
    yield team
    for name, table, rows in rows_of(team["root"], "name, table, row_filter"):
        team["root"].sql(f"DROP SEARCH {quoted(name, '`')} ON {table} FOR ROWS {quoted(rows)}")


def test_a_reader_saves_and_a_teammate_finds_it(team):
    ana, bob = team["ana"], team["bob"]
    name, search = "<b>'5xx' `é` \\ \"✓\"", '"it\'s \\\\ gone" level:error'
    ana.sql(f"CREATE SEARCH {quoted(name, '`')} ON default.logs AS {quoted(search)} WITH 'range=24h&col=tenant'")
    columns = "name, database, table, search, parameters, row_filter, owner, can_change"
    saved = (name, "default", "logs", search, "range=24h&col=tenant", "", "ana")
    assert (rows_of(ana, columns), rows_of(bob, columns)) == ([(*saved, 1)], [(*saved, 0)])
    assert rows_of(bob, "modification_time BETWEEN now() - 600 AND now()") == [(1,)]


def test_each_statement_does_what_a_model_of_the_rights_says(team):
    filters = {name: limits[-1] if "--rows" in limits else "" for name, limits in USERS.items()} | {"root": ""}

    def sees(user, table, rows):
        is_granted = table == "logs" or "--only" not in USERS.get(user, ())
        return user == "root" or (user != "shipper" and is_granted and filters[user] == rows)

    def may_change(user, owner):
        return user in (owner, "root", "owner", "pay-admin")

    rng, model, outcomes = random.Random(1), {}, set()
    openings = ["CREATE SEARCH", "CREATE SEARCH IF NOT EXISTS", "CREATE OR REPLACE SEARCH"]
    openings += ["DROP SEARCH", "DROP SEARCH IF EXISTS"]
    for step in range(250):
        user, opening = rng.choice(list(team)), rng.choice(openings)
        named_rows = rng.choice(["", PAY, HR]) if rng.random() < 0.3 else None
        key = table, rows, _ = rng.choice(["logs", "wages"]), filters[user] if named_rows is None else named_rows, "a"
        statement = f"{opening} a ON {table}" + ("" if named_rows is None else f" FOR ROWS {quoted(named_rows)}")
        creates, is_excused, old = "CREATE" in opening, "EXISTS" in opening, model.get(key)
        statement += f" AS 'step{step}'" * creates
        if not sees(user, table, rows):
            outcome = "ACCESS_DENIED"
        elif bool(old) == creates and "REPLACE" not in opening:
            outcome = "nothing" if is_excused else "BAD_ARGUMENTS"
        elif old and not may_change(user, old[0]):
            outcome = "ACCESS_DENIED"
        else:
            outcome = "changed"
            model = {it: model[it] for it in model if it != key} | ({key: (user, f"step{step}")} if creates else {})
        outcomes.add((opening, outcome, sees(user, table, rows)))
        _ = team[user].refusal(statement, outcome) if outcome.isupper() else team[user].sql(statement)

        viewer = rng.choice(list(team))
        shown = [(*key, *it, may_change(viewer, it[0])) for key, it in sorted(model.items()) if sees(viewer, *key[:2])]
        assert rows_of(team[viewer], "table, row_filter, name, owner, search, can_change") == shown, statement
    assert {("CREATE OR REPLACE SEARCH", "ACCESS_DENIED", True), ("DROP SEARCH", "ACCESS_DENIED", True)} <= outcomes
    assert len(outcomes) >= 16


def test_a_bad_statement_is_refused_and_stores_nothing(team):
    root = team["root"]
    root.sql("CREATE VIEW v AS SELECT * FROM logs")
    for rest, code, cause in [
        ("a AS 'x'", "SYNTAX_ERROR", "ON"),
        ("a ON logs AS SELECT 1", "SYNTAX_ERROR", "single quotes"),
        ("a ON missing AS 'x'", "UNKNOWN_TABLE", "missing"),
        ("a ON v AS 'x'", "NOT_IMPLEMENTED", "view"),
        ("a ON system.audit_log AS ''", "READONLY", "system"),
        ("a ON logs AS '(open'", "SYNTAX_ERROR", "("),
        ("` ` ON logs AS 'x'", "BAD_ARGUMENTS", "blank"),
        ("`a\\nb` ON logs AS 'x'", "BAD_ARGUMENTS", "control character"),
        (f"`{'é' * 101}` ON logs AS 'x'", "LIMIT_EXCEEDED", "at most 200 bytes"),
        (f"a ON logs AS '{'x' * 16_000}' WITH '{'x' * 385}'", "LIMIT_EXCEEDED", "at most 16384 bytes"),
    ]:
        assert cause in root.refusal(f"CREATE SEARCH {rest}", code)
    root.refusal("SELECT * FROM system.search_journal", "UNKNOWN_TABLE")
    assert rows_of(root, "name") == []
    root.sql(f"CREATE SEARCH `{'é' * 100}` ON logs AS '{'x' * 16_000}' WITH '{'x' * 384}'")
    assert rows_of(root, "length(name), length(search) + length(parameters)") == [(200, 16384)]


def test_no_link_and_no_read_only_request_changes_one(team):
    ana = team["ana"]
    ana.sql("CREATE SEARCH kept ON logs AS 'x'")
    for statement in ("DROP SEARCH kept ON logs", "CREATE SEARCH new ON logs AS 'x'"):
        assert "READONLY" in ana.ask(f"/?{urlencode({'query': statement})}").text
        assert "READONLY" in ana.post(statement, readonly=1).text
        question = {"sql": statement, "database": "", "switchedOff": [], "maxRows": 1, "withGranules": False}
        assert "only reads" in ana.ask("/ui/api/query", json.dumps(question)).text
    assert rows_of(ana, "name") == [("kept",)]


def test_of_several_who_save_one_name_at_once_only_one_does(team):
    names = ["ana", "bob", "owner", "root"] * 2
    with ThreadPoolExecutor(len(names)) as pool:
        replies = list(pool.map(lambda name: team[name].post(f"CREATE SEARCH race ON logs AS '{name}'"), names))
    (winner,) = (name for name, reply in zip(names, replies, strict=True) if reply.status == 200)
    assert rows_of(team["ana"], "owner, search") == [(winner, winner)]


def test_the_audit_log_has_who_changed_which_and_not_the_search(team):
    team["ana"].sql("CREATE SEARCH audited ON logs AS 'message:eve@example.org' WITH 'range=1h'")
    team["bob"].refusal("DROP SEARCH audited ON logs")
    team["owner"].sql("DROP SEARCH audited ON logs")
    audited = "SELECT user, action, detail, error FROM system.audit_log WHERE detail LIKE '%audited%' ORDER BY ts"
    wait_until(lambda: len(team["root"].sql(audited).splitlines()) == 3)
    assert [" ".join(line.split()) for line in team["root"].sql(audited).splitlines()] == [
        "ana Create CREATE SEARCH audited ON logs AS ? WITH ?",
        "bob Drop DROP SEARCH audited ON logs ACCESS_DENIED",
        "owner Drop DROP SEARCH audited ON logs",
    ]


def test_a_user_whose_limits_change_has_the_searches_of_the_new_team(start, users):
    users.set("ana", "read", "--rows", PAY)
    server = start(*users.flags)
    root, ana = As(server, "root"), As(server, "ana")
    root.sql(f"CREATE TABLE logs {TABLE}", f"CREATE SEARCH leave ON logs FOR ROWS '{HR}' AS 'leave'")
    ana.sql("CREATE SEARCH cards ON logs AS 'card'")
    for limits, names in [
        (("read", "--rows", HR), "leave"),
        (("read",), ""),
        (("read", "--rows", PAY, "--only", "other"), ""),
        (("ingest",), ""),
        (("read", "--rows", PAY), "cards"),
    ]:
        users.set("ana", *limits)
        reload(server)
        assert ana.sql("SELECT name FROM system.saved_searches") == names


def test_a_search_stays_with_the_name_of_its_table(start):
    server = start()
    sql(server, f"CREATE TABLE logs {TABLE}")
    for name in "ab":
        sql(server, f"CREATE SEARCH {name} ON logs AS 'level:error'")
    before = stored(server)
    for statement in ("RENAME TABLE logs TO old", f"CREATE TABLE logs {TABLE}", "DROP TABLE logs, old"):
        sql(server, statement)
        assert stored(server) == before
    sql(server, "DROP SEARCH a ON logs")
    assert sql(server, "SELECT name FROM system.saved_searches") == "b"


def test_a_user_at_the_limit_can_replace_and_takes_no_room_from_another(start, users):
    users.set("ana", "read")
    server = start(*users.flags)
    root, ana = As(server, "root"), As(server, "ana")
    root.sql(f"CREATE TABLE logs {TABLE}", "CREATE SEARCH own ON logs AS ''")
    with ana.client() as client:
        for number in range(500):
            client.execute(f"CREATE SEARCH s{number} ON logs AS ''")
    assert "at most 500" in ana.refusal("CREATE SEARCH more ON logs AS ''", "LIMIT_EXCEEDED")
    ana.sql("CREATE OR REPLACE SEARCH s7 ON logs AS 'x'", "DROP SEARCH s8 ON logs", "CREATE SEARCH more ON logs AS ''")
    assert root.sql("CREATE SEARCH another ON logs AS ''", "SELECT count() FROM system.saved_searches") == "502"


@pytest.mark.parametrize("in_store", [False, True], ids=["folder", "store"])
def test_a_kill_loses_none_and_brings_none_back(start, url, in_store):
    flags = ["--store", url] if in_store else []
    server = start(*flags)
    sql(server, f"CREATE TABLE logs {TABLE}")
    for statement in ("CREATE SEARCH kept ON logs AS 'a'", "CREATE SEARCH gone ON logs AS 'b'"):
        sql(server, statement)
    sql(server, "DROP SEARCH gone ON logs")
    for number in range(ROUNDS_TO_TIDY):
        sql(server, f"CREATE OR REPLACE SEARCH busy ON logs AS 'n{number}' WITH '{BULKY}'")
    before = stored(server)
    kill(server)
    server = start(*flags, data=None if in_store else server.data)
    assert stored(server) == before
    assert sql(server, "SELECT name, search FROM system.saved_searches") == "busy\tn12\nkept\ta"


def test_the_journal_can_be_tidied_to_nothing(start):
    server = start()
    sql(server, f"CREATE TABLE logs {TABLE}")
    for _ in range(ROUNDS_TO_TIDY):
        sql(server, f"CREATE SEARCH brief ON logs AS '' WITH '{BULKY}'")
        sql(server, "DROP SEARCH brief ON logs")
    sql(server, "CREATE SEARCH last ON logs AS ''")
    server.stop()
    assert sql(start(data=server.data), "SELECT name FROM system.saved_searches") == "last"


def test_a_restored_backup_has_them(start, tmp_path):
    server = start()
    sql(server, f"CREATE TABLE logs {TABLE}")
    sql(server, "CREATE SEARCH errors ON logs AS 'level:error' WITH 'range=1h'")
    run("backup", "--data", server.data, "--to", tmp_path / "backups")
    run("restore", "--from", tmp_path / "backups", "--data", tmp_path / "restored")
    assert "no damage" in run("check", "--data", tmp_path / "restored")
    assert "level:error" in stored(server)
    assert stored(start(data=tmp_path / "restored")) == stored(server)


def test_any_node_saves_and_all_see_it_at_once_also_after_the_writer_dies(start, url):
    writer, one, two = nodes = [start("--store", url, "--cluster=127.0.0.1:0") for _ in "abc"]
    wait_until(lambda: all(sql(node, "SELECT count(), sum(is_writer) FROM system.nodes") == "3\t1" for node in nodes))
    sql(one, "CREATE DATABASE d")
    sql(one, f"CREATE TABLE d.logs {TABLE}")
    listing = "SELECT database, name, search FROM system.saved_searches"
    sql(one, "CREATE SEARCH a ON logs AS 'first'", database="d")
    assert sql(two, listing) == "d\ta\tfirst"
    with pytest.raises(Refusal, match="already saved"):
        sql(two, "CREATE SEARCH a ON d.logs AS 'second'")
    kill(writer)
    old = f"127.0.0.1:{writer.ports['cluster']}"
    new_writers = f"SELECT count() FROM system.nodes WHERE is_writer AND address != '{old}'"
    wait_until(lambda: all(sql(node, new_writers) == "1" for node in (one, two)))
    sql(two, "CREATE OR REPLACE SEARCH a ON d.logs AS 'second'")
    assert sql(one, listing) == "d\ta\tsecond"
    sql(one, "DROP SEARCH a ON d.logs")
    assert sql(two, listing) == ""
