"""The syslog port, through the real `logger`, `rsyslogd` and Python's handler."""

import logging
import logging.handlers
import socket
import subprocess

import pytest
from conftest import PATIENCE, Server, program, wait_until


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path / "data", "--syslog", "127.0.0.1:0")
    yield server
    server.stop()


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
    command = [program("rsyslogd"), "-n", "-f", tmp_path / "conf", "-i", tmp_path / "pid"]
    with subprocess.Popen(command, env={"TZ": "UTC"}) as rsyslog:
        try:
            wait_until(local.exists)
            subprocess.run([program("logger"), "--socket", local, "--tag", "app", "--id=7", "up: é"], check=True)
            wait_until(lambda: ("app", "notice", "up: é") in wait_for_rows(server, 1, "app, level, message"))
        finally:
            rsyslog.terminate()
            rsyslog.wait(PATIENCE)


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM])
def test_pythons_handler(server, kind):
    handler = logging.handlers.SysLogHandler(("127.0.0.1", server.ports["syslog"]), socktype=kind)
    for text in ["disk is full", "app: again"]:
        handler.emit(logging.makeLogRecord({"msg": text, "levelname": "ERROR"}))
    handler.close()
    assert wait_for_rows(server, 2, "level, app, message") == [("err", None, "disk is full"), ("err", "app", "again")]
