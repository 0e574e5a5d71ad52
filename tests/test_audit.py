"""`system.audit_log`."""

import pytest
from conftest import wait_until
from stores import kill, run
from teams import As, ask, reload

pytest_plugins = ["stores", "teams"]

CHANGES = (
    "SELECT user, action, database, table, rows, error FROM system.audit_log "
    "WHERE action NOT IN ('Login', 'Users') ORDER BY ts"
)
LOGINS = (
    "SELECT user, address, detail, error, sum(repeats) FROM system.audit_log "
    "WHERE action = 'Login' AND user != 'root' GROUP BY ALL ORDER BY ALL"
)


def rows(text):
    return [line.split("\t") for line in f"{text}\t".splitlines()]


@pytest.mark.parametrize("is_cluster", [False, True], ids=["alone", "through a follower"])
def test_each_change_is_recorded_before_it_is_acknowledged(start, users, tmp_path, is_cluster):
    users.set("ada", "admin", "--only", "pay")
    cluster = ("--store", f"file://{tmp_path}/store", "--cluster", "127.0.0.1:0") if is_cluster else ()
    nodes = [start(*users.flags, *cluster) for _ in range(1 + is_cluster)]
    ada = As(nodes[-1], "ada")
    ada.sql("CREATE DATABASE pay", "CREATE DATABASE IF NOT EXISTS pay")
    assert ada.ask("/ingest?database=pay&format=json", '{"card": "4111"}\n' * 3 + '{"card": "5"}').status == 200
    ada.sql("SELECT * FROM pay.logs", "INSERT INTO pay.logs (card) VALUES ('6')", "DROP TABLE IF EXISTS pay.none")
    ada.sql("ALTER TABLE pay.logs ADD COLUMN n UInt8", "ALTER TABLE pay.logs ADD RULE hide REMOVE card")
    ada.sql("DELETE FROM pay.logs WHERE card = '4111' -- not 4111", "ALTER TABLE pay.logs DELETE WHERE n = 4111")
    ada.refusal("DROP DATABASE default")
    ada.refusal("DELETE FROM pay.logs WHERE toUInt8(concat(card, 'x'))", "CANNOT_PARSE_TEXT")
    # A refusal on a follower reaches the writer a moment later.
    wait_until(lambda: "ACCESS_DENIED" in As(nodes[0], "root").sql(CHANGES))
    ada.sql("RENAME TABLE pay.logs TO pay.old", "TRUNCATE pay.old", "DROP TABLE pay.old")
    for node in nodes:
        kill(node)

    root = As(start(*users.flags, *cluster[:2], data=None if is_cluster else nodes[0].data), "root")
    assert [row[:6] for row in rows(root.sql(CHANGES))] == [
        ["ada", "Create", "pay", "", "0", ""],
        ["ada", "Create", "pay", "logs", "0", ""],
        ["ada", "Alter", "pay", "logs", "0", ""],
        ["ada", "Alter", "pay", "logs", "0", ""],
        ["ada", "Delete", "pay", "logs", "3", ""],
        ["ada", "Delete", "pay", "logs", "0", ""],
        ["ada", "Drop", "default", "", "0", "ACCESS_DENIED"],
        ["ada", "Delete", "pay", "logs", "0", "CANNOT_PARSE_TEXT"],
        ["ada", "Rename", "pay", "logs", "0", ""],
        ["ada", "Rename", "pay", "old", "0", ""],
        ["ada", "Truncate", "pay", "old", "2", ""],
        ["ada", "Drop", "pay", "old", "0", ""],
    ]
    assert root.sql("SELECT DISTINCT address FROM system.audit_log") == "127.0.0.1"
    details = root.sql("SELECT detail FROM system.audit_log")
    assert "ADD RULE hide REMOVE card" in details
    assert "WHERE card = ?" in details
    assert "4111" not in details


def test_what_is_removed_is_counted_and_a_flood_of_refusals_hides_nothing(start, users):
    users.set("noisy", "read")
    users.set("ship", "ingest", "--only", "default.own")
    server = start(*users.flags)
    root, noisy, ship = (As(server, name) for name in ("root", "noisy", "ship"))
    root.sql("CREATE DATABASE d")
    for name in ("a", "b", "c", "d.t", "own"):
        root.sql(f"CREATE TABLE {name} ORDER BY n AS SELECT number AS n FROM numbers(9)")
    for number in range(150):
        noisy.refusal(f"DROP TABLE t{number}")
    root.sql("ALTER TABLE a ADD RULE r DROP WHERE n < 4", "ALTER TABLE a MATERIALIZE RULE r")
    root.refusal("DROP TABLE a, b, missing", "UNKNOWN_TABLE")
    root.sql("DROP TABLE IF EXISTS absent, c", "DROP DATABASE d")
    root.refusal('DELETE FROM own WHERE n = "ada@example.com"', "UNKNOWN_IDENTIFIER")
    ship.refusal("INSERT INTO own SELECT * FROM own")
    assert ship.ask("/ingest?table=other", "a line").status == 403

    trail = rows(root.sql(CHANGES))
    assert [(row[1], *row[3:6]) for row in trail if row[0] != "noisy" and row[1] != "Create"] == [
        ("Alter", "a", "0", ""),
        ("Alter", "a", "4", ""),
        ("Drop", "a", "5", ""),
        ("Drop", "b", "9", ""),
        ("Drop", "missing", "0", "UNKNOWN_TABLE"),
        ("Drop", "c", "9", ""),
        ("Drop", "t", "9", ""),
        ("Drop", "", "0", ""),
        ("Delete", "own", "0", "UNKNOWN_IDENTIFIER"),
        ("Insert", "own", "0", "ACCESS_DENIED"),
        ("Insert", "other", "0", "ACCESS_DENIED"),
    ]
    flood = "SELECT count(), sum(repeats) FROM system.audit_log WHERE user = 'noisy' AND action = 'Drop'"
    assert root.sql(flood) == "102\t150"
    assert "ada@" not in root.sql("SELECT * FROM system.audit_log")


def test_logins_are_recorded_and_their_repeats_share_rows(start, users):
    users.set("ship", "ingest")
    token = users.run("token", "ship", "--label", "web")
    server = start(*users.flags)
    for _ in range(20):
        ask(server, {"Authorization": f"Bearer {token}"}, "/", "SELECT 1")
    with As(server, "ship").client() as client:
        client.execute("SELECT 1")
    for name in ("ship", "ship", "a-password-in-the-wrong-field"):
        assert ask(server, {"Authorization": f"Bearer {name}:wrong"}, "/", "SELECT 1").status == 403
    users.run("revoke", "ship", "web")
    users.set("ship", "read", "--only", "pay")
    reload(server)
    server.stop()

    root = As(start(*users.flags, data=server.data), "root")
    assert root.sql(LOGINS).splitlines() == [
        "127.0.0.1\thttp\tAUTHENTICATION_FAILED\t1",
        "ship\t127.0.0.1\thttp\tAUTHENTICATION_FAILED\t2",
        "ship\t127.0.0.1\thttp, token web\t\t20",
        "ship\t127.0.0.1\tnative\t\t1",
    ]
    assert root.sql("SELECT count() FROM system.audit_log WHERE detail = 'http, token web'") == "2"
    changes = root.sql("SELECT user, detail FROM system.audit_log WHERE action = 'Users' ORDER BY detail")
    assert changes == "ship\tset: read, only pay\nship\ttoken web revoked"


def test_only_an_admin_with_no_limits_reads_it_and_nobody_changes_it(start, users, tmp_path):
    users.set("writer", "write")
    users.set("filtered", "admin", "--rows", "user:filtered")
    server = start(*users.flags)
    root = As(server, "root")
    root.sql("CREATE VIEW trail AS SELECT * FROM system.audit_log")
    for name in ("writer", "filtered"):
        As(server, name).refusal("SELECT * FROM system.audit_log")
        As(server, name).refusal("SELECT * FROM trail")
    for sql in [
        "TRUNCATE system.audit_log",
        "DELETE FROM system.audit_log WHERE 1",
        "DROP TABLE system.audit_log",
        "DROP DATABASE system",
        "RENAME TABLE system.audit_log TO gone",
        "ALTER TABLE system.audit_log MODIFY TTL toDateTime(ts)",
        "INSERT INTO system.audit_log (user) VALUES ('forged')",
    ]:
        root.refusal(sql, "READONLY")
    assert root.ask("/ingest?database=system&table=audit_log", "forged\n").status == 403
    assert root.sql("SELECT countIf(action = 'Create'), countIf(user = 'forged') FROM trail") == "1\t0"

    server.stop()
    run("backup", "--data", server.data, "--to", tmp_path / "backup")
    run("restore", "--from", tmp_path / "backup", "--data", tmp_path / "restored")
    restored = As(start(*users.flags, data=tmp_path / "restored"), "root")
    assert restored.sql("SELECT table FROM system.audit_log WHERE action = 'Create'") == "trail"
