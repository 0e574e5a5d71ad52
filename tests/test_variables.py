"""How `serve` is configured: by variables as by flags, with ports that are off, and with a retention that is new."""

import os
import re

import pytest
from conftest import BINARY, Server
from serving import ANY_PORTS, run_with, serving


def test_every_flag_has_a_variable_whose_value_the_help_keeps_to_itself():
    secret = {"GRAINLOG_STORE": "s3://hunter2/logs", "GRAINLOG_ALERT_WEBHOOK": "http://ada:hunter2@127.0.0.1/"}
    text = run_with(secret, "serve", "--help").stdout
    flags = re.findall(r"^ +--([a-z-]+)", text, re.MULTILINE)
    assert len(flags) > 20
    assert re.findall(r"\[env: (\w+)\]", text) == ["GRAINLOG_" + flag.upper().replace("-", "_") for flag in flags]
    assert "hunter2" not in text


def test_variables_alone_start_a_server_and_a_flag_wins_over_one(tmp_path):
    variables = ANY_PORTS | {
        "GRAINLOG_DATA": tmp_path / "data",
        "GRAINLOG_HOST_NAME": "a.example.com,b.example.com",
        "GRAINLOG_RETENTION": "not read",
        "GRAINLOG_SYSLOG": "127.0.0.1:0",
        "GRAINLOG_SYSLOG_ANONYMOUS": "1",
    }
    with serving([BINARY, "serve", "--retention", "2d"], variables) as server:
        assert set(server.ports) == {"native", "http", "line", "syslog"}
        statuses = [server.get("/metrics", Host=f"{name}.example.com")[0] for name in "abc"]
        assert statuses == [200, 200, 403]
        server.post("/ingest", "hello")
        assert "toIntervalDay(2)" in server.post("/", "SHOW CREATE TABLE logs")
    assert (tmp_path / "data/catalog").exists()


@pytest.mark.parametrize("end", ["\n", "\r", " "])
def test_the_end_of_a_line_is_no_part_of_a_value(tmp_path, end):
    variables = ANY_PORTS | {"GRAINLOG_DATA": tmp_path / "data", "GRAINLOG_STORE": (tmp_path / "store").as_uri()}
    variables |= {"GRAINLOG_HOST_NAME": "a.example.com, b.example.com", "GRAINLOG_ALLOW_ANONYMOUS": "true"}
    with serving([BINARY, "serve"], {name: f"{value}{end}" for name, value in variables.items()}) as server:
        assert server.get("/metrics", Host="b.example.com")[0] == 200
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "store"]


@pytest.mark.parametrize("no", ["", "0", "false", "False", "no", "off"])
def test_a_variable_that_is_empty_or_false_is_not_set(tmp_path, no):
    run_with({}, "user", "set", "ada", "--rights", "admin", "--users", tmp_path / "users", input="secret\n")
    variables = ANY_PORTS | {"GRAINLOG_DATA": tmp_path / "data", "GRAINLOG_USERS": tmp_path / "users"}
    variables |= dict.fromkeys(["GRAINLOG_ALLOW_ANONYMOUS", "GRAINLOG_SYSLOG_ANONYMOUS"], no)
    variables |= dict.fromkeys(["GRAINLOG_STORE", "GRAINLOG_CACHE_SIZE", "GRAINLOG_TLS_CERT", "GRAINLOG_MAX_DISK"], "")
    with serving([BINARY, "serve"], variables) as server:
        assert [server.get(path)[0] for path in ["/metrics", "/health", "/ready"]] == [401, 200, 200]


@pytest.mark.parametrize(
    ("name", "value"), [("MAX_DISK", "400"), ("HTTP", "8123"), ("ALLOW_ANONYMOUS", "maybe"), ("LOG_LEVEL", "loud")]
)
def test_a_bad_value_names_its_variable(tmp_path, name, value):
    done = run_with({f"GRAINLOG_{name}": value}, "serve", "--data", tmp_path / "data", status=2)
    assert f"comes from the variable GRAINLOG_{name}." in done.stderr
    assert not (tmp_path / "data").exists()


def test_other_variables_do_no_harm_and_a_misspelled_one_is_pointed_out(tmp_path):
    of_kubernetes = {
        "GRAINLOG_PORT": "tcp://10.0.0.1:8123",
        "GRAINLOG_PORT_8123_TCP": "tcp://10.0.0.1:8123",
        "GRAINLOG_SERVICE_HOST": "10.0.0.1",
        "GRAINLOG_SERVICE_PORT_HTTP": "8123",
        "GRAINLOG_HTTP_PORT": "tcp://10.0.0.2:8123",
    }
    variables = ANY_PORTS | of_kubernetes | {"GRAINLOG_DATA": tmp_path / "data", "GRAINLOG_MAXDISK": "1GB"}
    with serving([BINARY, "serve"], variables | {"GRAINLOG_PASSWORD": "of a client"}) as server:
        (tmp_path / "app.log").write_text("hello\n")
        # GRAINLOG_DATA must not make it load a folder, nor GRAINLOG_PORT send it elsewhere.
        run_with(variables, "import", tmp_path / "app.log", "--port", server.ports["native"])
        assert server.post("/", "SELECT message FROM logs") == "hello\n"
    assert re.findall("WARN (.*)", server.log) == [
        "The variable GRAINLOG_MAXDISK is ignored. Is it meant to be GRAINLOG_MAX_DISK?"
    ]


def listening_ports(pid):
    sockets = {os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")}
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table]
    return {int(row[1].split(":")[1], 16) for row in rows[1:] if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


@pytest.mark.parametrize("off", [["native"], ["http"], ["line"], ["native", "http", "line"]], ids="+".join)
def test_a_port_that_is_off_is_closed(tmp_path, off):
    variables = ANY_PORTS | {f"GRAINLOG_{port.upper()}": "off" for port in [*off, "syslog", "cluster"]}
    with serving([BINARY, "serve", "--data", tmp_path], variables) as server:
        assert set(server.ports) == {"native", "http", "line"} - set(off)
        assert listening_ports(server.process.pid) == set(server.ports.values())


def test_a_cluster_needs_a_store(tmp_path):
    done = run_with(ANY_PORTS, "serve", "--data", tmp_path, "--cluster", "127.0.0.1:0", status=1)
    assert "--cluster needs a --store" in done.stderr


def test_a_retention_names_the_tables_that_it_leaves_as_they_were(tmp_path):
    server = Server(tmp_path, "--retention", "30d")
    server.request("POST", "/ingest?table=made", b"hello")
    columns = "(ts DateTime, level String) ENGINE = MergeTree ORDER BY ts"
    server.post(f"CREATE TABLE declared {columns}")
    server.post(f"CREATE TABLE same {columns} TTL ts + INTERVAL 1 WEEK")
    server.post(f"CREATE TABLE by_level {columns} TTL ts + INTERVAL 1 DAY WHERE level = 'debug'")
    server.post("CREATE VIEW seen AS SELECT * FROM made")
    server.stop()
    with serving([BINARY, "serve", "--data", tmp_path, "--retention", "1w"], ANY_PORTS) as server:
        assert "toIntervalDay(30)" in server.post("/", "SHOW CREATE TABLE made")
    told = re.findall(
        r'(\w+) --retention 7d leaves this table as it was: ([^.\n]+?)(?:\..*)? table=.*"(\w+)"', server.log
    )
    assert told == [
        ("INFO", "it has a TTL of its own", "by_level"),
        ("WARN", "it keeps its rows for ever", "declared"),
        ("WARN", "it keeps its rows for 30d", "made"),
    ]


def test_the_demo_takes_ports_and_no_variable(tmp_path):
    flags = ["--native", "127.0.0.1:0", "--line", "127.0.0.1:0", "--rows", "2000"]
    variables = {"GRAINLOG_STORE": (tmp_path / "store").as_uri(), "GRAINLOG_USERS": tmp_path / "users"}
    assert "2,000 lines" in run_with(variables, "demo", *flags, "--http", "off").stdout
    assert not any(tmp_path.iterdir())
    with serving([BINARY, "serve", "--data", tmp_path], ANY_PORTS) as server:
        taken = f"127.0.0.1:{server.ports['http']}"
        assert f"Cannot listen on {taken}" in run_with({}, "demo", *flags, "--http", taken, status=1).stderr
    assert "cannot be off" in run_with({}, "demo", "--line", "off", status=2).stderr
