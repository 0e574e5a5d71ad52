"""Several nodes on one store."""

import itertools
import json
import random
import signal
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
from conftest import BINARY, PATIENCE, Refusal, program, wait_until
from stores import Ledger, fill, log_of, run, send_lines, sql

pytest_plugins = ["stores"]

SPREAD = {"min_rows_to_spread": 1}
ALONE = {"min_rows_to_spread": 0}

SHARED_QUERIES = [
    "SELECT service, count(), sum(n), avg(took), min(took), max(ts) FROM logs GROUP BY service ORDER BY service",
    "SELECT count(), sum(n) FROM logs WHERE message LIKE '%d 12%'",
    "SELECT n % 1000 AS k, countIf(note = 'rare'), max(took) FROM logs GROUP BY k ORDER BY k",
    "SELECT service, uniq(id), quantile(0.9)(took), quantiles(0.1, 0.5)(n) FROM logs GROUP BY service ORDER BY service",
    "SELECT took, min(message), uniqExact(id), sum(DISTINCT n % 5) FROM logs GROUP BY took ORDER BY took",
    "SELECT labels['zone'] AS zone, count() FROM logs GROUP BY zone ORDER BY zone",
    "SELECT max(n), uniq(id) FROM logs WHERE n % 2 = 5",
    "SELECT * FROM logs WHERE n % 97 = 3",
    # With a size it is gathered outside the scan, which spreads and must keep its order.
    "SELECT groupArray(99)(n), any(id) FROM logs WHERE n % 9973 = 3",
    "SELECT n, note FROM logs WHERE n % 11 = 0 ORDER BY took DESC, note",
    "SELECT n, message FROM logs ORDER BY n % 100 DESC, took LIMIT 500 OFFSET 20",
]


def address(node):
    return f"127.0.0.1:{node.ports['cluster']}"


def writer_of(nodes):
    writer = sql(nodes[0], "SELECT address FROM system.nodes WHERE is_writer")
    return next(node for node in nodes if address(node) == writer)


def nodes_used(node, query_id):
    return int(sql(node, f"SELECT nodes_used FROM system.query_log WHERE query_id = '{query_id}'"))


@pytest.fixture
def nodes(start, url):
    """The first is the writer."""
    nodes = [start("--store", url, "--cluster", "127.0.0.1:0") for _ in range(3)]
    wait_until(lambda: all(sql(node, "SELECT count(), sum(is_writer) FROM system.nodes") == "3\t1" for node in nodes))
    return nodes


def test_every_route_writes_through_a_follower_and_shows_at_once_on_another(start, url, nodes, tmp_path):
    node, reader = start("--store", url, "--cluster", "127.0.0.1:0", "--syslog", "127.0.0.1:0"), nodes[2]
    sql(node, "CREATE DATABASE d")
    sql(node, "CREATE TABLE t (n UInt8, s String DEFAULT 'none') ENGINE = MergeTree ORDER BY n", database="d")
    sql(node, "INSERT INTO d.t VALUES ({n:UInt8}, 'values')", param_n=1)
    node.post("INSERT INTO d.t FORMAT JSONEachRow", '{"n": 2}\n{"n": 3, "s": "json"}')
    with node.client(database="d") as client:
        client.execute("INSERT INTO t VALUES", [(4, "native")])
    sql(node, "INSERT INTO d.t SELECT n + 10, s FROM d.t WHERE n < 3")
    sql(node, "DELETE FROM d.t WHERE n = 12")
    sql(node, "ALTER TABLE d.t ADD COLUMN added UInt8")
    rows = "1\tvalues\n2\tnone\n3\tjson\n4\tnative\n11\tvalues"
    assert sql(reader, "SELECT n + added, s FROM t ORDER BY n", database="d") == rows
    with pytest.raises(Refusal, match="UNKNOWN_TABLE"):
        sql(node, "INSERT INTO missing VALUES (1)")

    send_lines(node, "lines n=1i\nnot a line\nlines n=2.5,k=true\n")
    assert sql(reader, "SELECT n, k FROM lines ORDER BY n") == "1\t\\N\n2.5\ttrue"
    assert sql(reader, "SELECT line FROM system.rejected_lines") == "not a line"
    receipt = node.request("POST", "/ingest?table=pushed", b'{"a": 1}\n{"b": "x"}\n', {"Content-Type": "text/json"})
    assert json.loads(receipt)["rows"] == 2
    assert sql(reader, "SELECT count(a), count(b) FROM pushed") == "1\t1"
    push = json.dumps({"streams": [{"stream": {"app": "a"}, "values": [["1767225600000000000", "once"]]}]})
    for each in (node, nodes[0], reader):
        each.request("POST", "/loki/api/v1/push?table=loki", push, {"Content-Type": "application/json"})
    assert sql(reader, "SELECT message FROM loki") == "once"
    (tmp_path / "app.jsonl").write_text('{"n": 1}\n{"n": 2}\n')
    for each in (node, reader):
        run("import", tmp_path / "app.jsonl", "--table", "imported", "--host", "127.0.0.1", "--port", each.native)
    assert sql(nodes[0], "SELECT count() FROM imported") == "2"
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"<11>1 2026-01-01T00:00:00Z host app - - - over UDP", ("127.0.0.1", node.ports["syslog"]))
    wait_until(lambda: sql(reader, "SELECT total_rows FROM system.tables WHERE name = 'logs'") == "1")
    assert sql(reader, "SELECT message FROM logs") == "over UDP"


def test_an_insert_through_a_follower_takes_back_the_keys_that_a_star_gives(nodes):
    nodes[0].request("POST", "/ingest?format=json", json.dumps({f"k{n}": n for n in range(200)}))
    row = nodes[1].post("SELECT * FROM logs FORMAT TabSeparated")
    nodes[1].post("INSERT INTO logs FORMAT TabSeparated", row)
    assert nodes[2].post("SELECT * FROM logs FORMAT TabSeparated") == row * 2


def test_a_step_that_nodes_share_gives_what_one_node_does(nodes):
    fill(nodes[1], 100_000)
    # These stay in memory.
    sql(nodes[2], "INSERT INTO logs SELECT * FROM logs WHERE n % 1000 = 3")
    for node, (number, query) in zip(itertools.cycle(nodes), enumerate(SHARED_QUERIES), strict=False):
        assert sql(node, query, query_id=f"q{number}", **SPREAD) == sql(node, query, **ALONE), query
        assert nodes_used(node, f"q{number}") == 3, query
        assert "Stage 1, on 3 nodes" in sql(node, f"EXPLAIN {query}", **SPREAD)
    assert "Stage 2" in sql(nodes[0], f"EXPLAIN ANALYZE {SHARED_QUERIES[0]}", **SPREAD)
    assert sql(nodes[0], "SELECT read_rows FROM system.query_log WHERE query_id = 'q0'") == "100100"
    sql(nodes[1], "SELECT * FROM logs ORDER BY ts DESC LIMIT 10", query_id="top", **SPREAD)
    assert nodes_used(nodes[1], "top") == 1
    within, outside = (
        f"SELECT {gather}(n) FROM logs WHERE n % 9973 = 3" for gather in ("groupArray", "groupArray(99)")
    )
    assert sql(nodes[1], within, **SPREAD) == sql(nodes[1], outside, **SPREAD)
    with pytest.raises(Refusal, match="ILLEGAL_DIVISION"):
        sql(nodes[1], "SELECT sum(intDiv(1, n - 77777)) FROM logs", **SPREAD)


def test_random_queries_are_the_same_on_three_nodes_as_on_one(nodes):
    fill(nodes[0], 30_000)
    rng = random.Random(1)
    conditions = ["n % 13 = 1", "took > 100", "hasToken(message, 'refused')", "note IS NULL", "service != 'svc2'", "1"]
    keys = ["service", "toDate(ts)", "note", "took", "n % 3", "labels['zone']"]
    measures = ["count()", "sum(n)", "min(took)", "max(id)", "uniq(message)", "uniqExact(took)", "count(note)"]
    for _ in range(60):
        where, (a, b) = " AND ".join(rng.sample(conditions, 2)), rng.sample(keys, 2)
        measured = ", ".join(rng.sample(measures, 2))
        query = rng.choice(
            [
                f"SELECT {a}, {b}, {measured} FROM logs WHERE {where} GROUP BY 1, 2 ORDER BY 1, 2",
                f"SELECT n FROM logs WHERE {where} ORDER BY {a} {rng.choice(['ASC', 'DESC'])}, {b} NULLS FIRST",
                f"SELECT n, {a} FROM logs WHERE {where}",
            ]
        )
        node = rng.choice(nodes)
        assert sql(node, query, **SPREAD) == sql(node, query, **ALONE), query


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_node_that_fails_in_mid_query_costs_no_row(nodes, fault):
    # Ports decide the shares, so there must be enough runs for each node to get several whatever they are.
    fill(nodes[0], 3000, granule_rows=1)
    # Each share must be far more than the connections can hold. LZ4 looks back only 64 KiB, so it cannot shrink this.
    noise = random.Random(1).randbytes(35_000).hex()
    query = f"SELECT n, repeat(id, 1000) FROM logs ORDER BY concat(id, '{noise}') DESC"
    expected = nodes[0].post(query, **ALONE)
    with closing(HTTPConnection("127.0.0.1", nodes[0].http, timeout=PATIENCE)) as connection:
        connection.request("POST", "/?min_rows_to_spread=1&query_id=cut", query)
        reply = connection.getresponse()
        start = reply.read(1 << 20)
        nodes[2].process.send_signal(fault)
        groups = sql(nodes[0], SHARED_QUERIES[0], **SPREAD)
        is_whole = start + reply.read() == expected
    assert is_whole
    assert nodes_used(nodes[0], "cut") == 2
    assert groups == sql(nodes[0], SHARED_QUERIES[0], **ALONE)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_another_node_takes_over_and_no_acknowledged_row_is_lost(nodes, fault):
    (old, *others), ledger = nodes, Ledger()
    assert ledger.send(others[0])
    with ledger.sending(*nodes):
        old.process.send_signal(fault)
        wait_until(lambda: sql(others[0], "SELECT address FROM system.nodes WHERE is_writer") not in ("", address(old)))
        wait_until(lambda: all(map(ledger.send, others)))
        old.process.send_signal(signal.SIGCONT)
        # At once, while it still believes that it is the writer.
        for node in nodes if fault == signal.SIGSTOP else others:
            ledger.audit(node)
    if fault == signal.SIGSTOP:
        wait_until(lambda: ledger.send(old))
        assert writer_of(nodes) in others
        assert "has taken the store over" in log_of(old)
    ledger.audit(others[1])


def test_a_server_without_a_cluster_takes_the_store_from_one(start, url, nodes):
    ledger = Ledger()
    ledger.send(nodes[1])
    alone = start("--store", url)
    assert ledger.send(alone)
    assert not any(map(ledger.send, nodes))
    with pytest.raises(Refusal, match=r"^503 .*without --cluster"):
        sql(nodes[0], "DROP TABLE t")
    ledger.audit(nodes[0])
    alone.stop()
    wait_until(lambda: ledger.send(nodes[1]))


def test_a_slow_reader_on_a_follower_keeps_its_parts(start, tmp_path):
    folder = tmp_path / "store"
    flags = ["--store", folder.as_uri(), "--cluster", "127.0.0.1:0", "--cache-size", "1MiB"]
    writer, follower = start(*flags), start(*flags)
    fill(writer, 100_000)
    send_lines(writer, "other n=1i\n")
    sql(writer, "SYSTEM FLUSH TABLE other")
    with closing(HTTPConnection("127.0.0.1", follower.http, timeout=PATIENCE)) as connection:
        connection.request("POST", "/", "SELECT n, repeat(id, 100) FROM logs")
        reply = connection.getresponse()
        sql(writer, "DROP TABLE logs")
        sql(writer, "DROP TABLE other")
        wait_until(lambda: len(list((folder / "files").iterdir())) <= 2)
        assert reply.read().count(b"\n") == 100_000
    wait_until(lambda: not list((folder / "files").iterdir()))


def test_rights_hold_on_every_node_and_the_port_takes_only_nodes(start, url, tmp_path):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([program("openssl"), *request.split(), *extensions.split()], cwd=tmp_path, check=True)
    for name, rights in (("ada", "admin"), ("bob", "write"), ("eve", "read")):
        command = [BINARY, "user", "set", name, "--rights", rights, "--users", tmp_path / "users"]
        subprocess.run(command, input="secret\n", text=True, check=True)
    flags = ["--store", url, "--cluster", "127.0.0.1:0", "--users", tmp_path / "users"]
    tls = ["--tls-cert", tmp_path / "cert", "--tls-key", tmp_path / "key"]
    writer, follower = start(*flags, *tls), start(*flags, *tls)

    def execute(node, user, query):
        with node.client(user=user, password="secret", secure=True, ca_certs=tmp_path / "cert") as client:
            return client.execute(query, settings=SPREAD)

    execute(follower, "bob", "CREATE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n")
    execute(follower, "bob", "INSERT INTO t SELECT number FROM numbers(10)")
    for user, statement in (("eve", "INSERT INTO t SELECT 1"), ("bob", "DROP TABLE t")):
        with pytest.raises(Exception, match="may not"):
            execute(follower, user, statement)
    assert execute(follower, "eve", "SELECT sum(n) FROM t") == [(45,)]
    log = "SELECT user, query_kind FROM system.query_log WHERE query_kind != 'Select' ORDER BY event_time_microseconds"
    wait_until(lambda: execute(writer, "ada", log) == [("bob", "Create"), ("bob", "Insert"), ("eve", "Share")])
    assert execute(writer, "eve", log) == [("eve", "Share")]

    with socket.create_connection(("127.0.0.1", writer.ports["cluster"]), timeout=PATIENCE) as stranger:
        stranger.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        with suppress(ConnectionError):
            assert len(stranger.makefile("rb").read()) <= len("GLNODE..")
    wait_until(lambda: "it is no node of a cluster" in log_of(writer))
    plain = start(*flags)
    wait_until(lambda: "only one of the two nodes has --tls-cert" in log_of(plain))
    assert execute(writer, "ada", "SELECT count() FROM system.nodes") == [(2,)]


def test_a_rule_and_a_half_written_line_work_through_any_node(nodes, tmp_path):
    log = tmp_path / "app.log"
    arguments = ["import", log, "--host", "127.0.0.1", "--port", str(nodes[1].native)]
    log.write_text("2026-03-01 10:00:00 pin 1234\n2026-03-01 10:00:01 pin 56")
    subprocess.run([BINARY, *arguments], check=True)
    sql(nodes[2], "ALTER TABLE logs ADD RULE pins SET message = replaceRegexpAll(message, '[0-9]', '*')")
    sql(nodes[1], "ALTER TABLE logs MATERIALIZE RULE pins")
    log.write_text(log.read_text() + "789\n")
    subprocess.run([BINARY, *arguments], check=True)
    assert sql(nodes[2], "SELECT message FROM logs ORDER BY ts") == "pin ****\npin *****"
    assert sql(nodes[2], "SELECT name FROM system.rules") == "pins"
