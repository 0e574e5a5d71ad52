"""The syslog port, and syslog daemons' HTTP outputs, through `logger`, rsyslog, syslog-ng and Python's handler."""

import logging
import logging.handlers
import socket
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from conftest import PATIENCE, Server, program, require, wait_until

TEN = 1_772_359_200


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path / "data", "--syslog", "127.0.0.1:0")
    yield server
    server.stop()


@contextmanager
def running(*command):
    with subprocess.Popen(command, env={"TZ": "UTC", "PATH": "/usr/bin:/bin"}) as daemon:
        try:
            yield
        finally:
            daemon.terminate()
            daemon.wait(PATIENCE)


def send_locally(local, *messages):
    wait_until(local.exists)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        for message in messages:
            sender.sendto(message.encode(), str(local))


def wait_for_rows(server, count, columns):
    with server.client() as client:
        wait_until(lambda: client.execute("SHOW TABLES") and client.execute("SELECT count() FROM logs")[0][0] >= count)
        is_recent = "abs(toUnixTimestamp(ts) - toUnixTimestamp(now())) < 600"
        return client.execute(f"SELECT {columns} FROM logs WHERE {is_recent} ORDER BY _seq")


@pytest.mark.parametrize("transport", ["--udp", "--tcp", "--tcp --octet-count"])
@pytest.mark.parametrize("dialect", ["--rfc3164", "--rfc5424"])
def test_logger(server, transport, dialect):
    address = ["--server", "127.0.0.1", "--port", str(server.ports["syslog"]), *transport.split()]
    command = [program("logger"), *address, dialect, "--tag", "app", "--id=7", "--priority", "local3.warning"]
    subprocess.run(command, input="first: é\n[second]\n".encode(), env={"TZ": "UTC"}, check=True)
    assert wait_for_rows(server, 2, "app, pid, facility, level, message, host != ''") == [
        ("app", 7, "local3", "warning", message, 1) for message in ["first: é", "[second]"]
    ]


@pytest.mark.parametrize(
    "forwarding",
    [
        'protocol="udp"',
        'protocol="tcp"',
        'protocol="tcp" template="RSYSLOG_ForwardFormat"',
        'protocol="tcp" template="RSYSLOG_SyslogProtocol23Format" TCP_Framing="octet-counted"',
    ],
)
def test_rsyslog(server, tmp_path, forwarding):
    local = tmp_path / "log"
    (tmp_path / "conf").write_text(f"""
        module(load="imuxsock" SysSock.Name="{local}")
        action(type="omfwd" target="127.0.0.1" port="{server.ports["syslog"]}" {forwarding})
    """)
    with running(program("rsyslogd"), "-n", "-f", tmp_path / "conf", "-i", tmp_path / "pid"):
        wait_until(local.exists)
        subprocess.run([program("logger"), "--socket", local, "--tag", "app", "--id=7", "up: é"], check=True)
        wait_until(lambda: ("app", "notice", "up: é") in wait_for_rows(server, 1, "app, level, message"))


@pytest.mark.parametrize(
    ("options", "table"),
    [
        ("", "system"),
        ('searchIndex="logs" searchType="_doc"', "logs"),
        ('searchIndex="logs" bulkmode="on"', "logs"),
    ],
)
def test_rsyslogs_omelasticsearch(server, tmp_path, options, table):
    rsyslog, local, errors = program("rsyslogd"), tmp_path / "log", tmp_path / "errors"
    require(any(Path("/usr/lib").glob("*/rsyslog/omelasticsearch.so")), "rsyslog-elasticsearch")
    (tmp_path / "conf").write_text(f"""
        module(load="imuxsock" SysSock.Name="{local}" SysSock.IgnoreTimestamp="off" SysSock.UseSpecialParser="off")
        module(load="omelasticsearch")
        if $programname == "app" then
            action(type="omelasticsearch" server="127.0.0.1" serverport="{server.http}" errorfile="{errors}" {options})
    """)
    with running(rsyslog, "-n", "-f", tmp_path / "conf", "-i", tmp_path / "pid"):
        send_locally(local, *(f'<11>2026-03-01T12:00:{n:02}+02:00 app: say "é" {n}' for n in range(50)))
        wait_until(lambda: server.post("SHOW TABLES") and int(server.post(f"SELECT count() FROM {table}")) >= 50)
    with server.client() as client:
        rows = client.execute(f"SELECT toUnixTimestamp(ts), message, priority FROM {table} ORDER BY ts")
    assert rows == [(TEN + n, f' say "é" {n}', "err") for n in range(50)]
    assert not errors.exists()


@pytest.mark.parametrize(
    "destination",
    [
        'network("127.0.0.1" port({syslog}) transport("udp") time-zone("UTC"))',
        'network("127.0.0.1" port({syslog}) time-zone("UTC"))',
        'network("127.0.0.1" port({syslog}) flags(syslog-protocol))',
        'syslog("127.0.0.1" port({syslog}))',
        'http(url("http://127.0.0.1:{http}/ingest") batch-lines(20) batch-timeout(100) body("{json}"))',
    ],
    ids=["udp", "tcp", "rfc5424", "octet-counted", "http"],
)
def test_syslog_ng(server, tmp_path, destination):
    local, json = tmp_path / "log", "$(format-json time=$ISODATE app=$PROGRAM level=$LEVEL message=$MSG)"
    (tmp_path / "conf").write_text(f"""@version: current
        log {{
            source {{ unix-dgram("{local}" flags(syslog-protocol)); }};
            destination {{ {destination.format(**server.ports, json=json)}; }};
        }};
    """)
    # RFC 3164's dates have no year, so these must be recent.
    start = int(time.time()) - 3600
    times = [datetime.fromtimestamp(start + n, timezone(timedelta(hours=2))).isoformat() for n in range(50)]
    state = [f"--{name}={tmp_path / name}" for name in ("persist-file", "pidfile", "control")]
    with running(program("syslog-ng"), "--foreground", "--no-caps", "--cfgfile", tmp_path / "conf", *state):
        send_locally(local, *(f'<11>1 {at} gw app 7 - - say "é" {n}' for n, at in enumerate(times)))
        wait_until(lambda: server.post("SHOW TABLES") and int(server.post("SELECT count() FROM logs")) >= 50)
    with server.client() as client:
        rows = client.execute("SELECT toUnixTimestamp(ts), app, level, message FROM logs ORDER BY ts")
    assert rows == [(start + n, "app", "err", f'say "é" {n}') for n in range(50)]


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM])
def test_pythons_handler(server, kind):
    handler = logging.handlers.SysLogHandler(("127.0.0.1", server.ports["syslog"]), socktype=kind)
    for text in ["disk is full", "app: again"]:
        handler.emit(logging.makeLogRecord({"msg": text, "levelname": "ERROR"}))
    handler.close()
    assert wait_for_rows(server, 2, "level, app, message") == [("err", None, "disk is full"), ("err", "app", "again")]


def test_a_silent_sender_is_probed_and_not_dropped(tmp_path):
    server = Server(tmp_path, "--syslog", "127.0.0.1:0", "--idle-timeout", "1", "--peer-timeout", "1")
    handler = logging.handlers.SysLogHandler(("127.0.0.1", server.ports["syslog"]), socktype=socket.SOCK_STREAM)
    handler.emit(logging.makeLogRecord({"msg": "before"}))
    time.sleep(2)
    # Linux lists each socket's running timer, where 2 is keepalive's, and the hundredths of a second that are left.
    ends = [f"0100007F:{port:04X}" for port in (server.ports["syslog"], handler.socket.getsockname()[1])]
    sockets = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    [(timer, left)] = [fields[5].split(":") for fields in sockets if fields[1:3] == ends]
    assert (timer, int(left, 16) <= 6000) == ("02", True)
    handler.emit(logging.makeLogRecord({"msg": "after"}))
    handler.close()
    wait_until(lambda: server.post("SELECT message FROM logs ORDER BY _seq") == b"before\nafter\n")
    server.stop()
