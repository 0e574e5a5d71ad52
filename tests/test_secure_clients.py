"""Stock clients against a server that has users and TLS."""

import base64
import contextlib
import subprocess

import clickhouse_connect
import grpc
import pytest
from conftest import BINARY, Server, program, wait_until
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub
from questdb import QuestDBError, Sender, ServerTimestamp


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has a certificate for the server, and the user `ada`."""
    folder = tmp_path_factory.mktemp("secure")
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    )
    extensions = "-addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([program("openssl"), *request.split(), *extensions.split()], cwd=folder, check=True)
    user(folder, "set", "ada", "--rights", "write", input="sécret\n")
    return folder


def user(folder, *arguments, **options):
    return subprocess.check_output([BINARY, "user", *arguments, "--users", folder / "users"], text=True, **options)


@pytest.fixture(scope="module")
def keys(folder):
    """The second has replaced the first."""
    return [user(folder, "key", "ada").strip() for _ in range(2)]


@pytest.fixture(scope="module")
def server(folder, keys):
    flags = ["--users", folder / "users", "--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"]
    server = Server(folder / "data", *flags)
    yield server
    server.stop()


@pytest.fixture
def native(server, folder):
    with server.client(user="ada", password="sécret", secure=True, ca_certs=folder / "cert.pem") as client:
        yield client


def test_both_drivers_log_in(server, folder, native):
    assert native.execute("SELECT currentUser()") == [("ada",)]
    options = {"username": "ada", "password": "sécret", "secure": True, "ca_cert": str(folder / "cert.pem")}
    with clickhouse_connect.get_client(host="127.0.0.1", port=server.http, **options) as client:
        assert client.command("SELECT currentUser()") == "ada"


def test_questdbs_sender_proves_its_key(server, folder, keys, native):
    def send(key, table):
        with Sender.from_conf(f"tcps::addr=localhost:{server.line};tls_roots={folder}/cert.pem;{key}") as sender:
            sender.row(table, columns={"n": 1}, at=ServerTimestamp)

    # The protocol has no answer to a login, so the sender may or may not notice the reset.
    with contextlib.suppress(QuestDBError):
        send(keys[0], "refused")
    send(keys[1], "taken")
    wait_until(lambda: native.execute("SHOW TABLES") == [("taken",)])
    # A table is made a moment before the columns of its first row, so the wait names no column.
    wait_until(lambda: native.execute("SELECT count() FROM taken") == [(1,)])
    assert native.execute("SELECT n FROM taken") == [(1,)]


def test_grpc_needs_a_password_too(server, folder, native):
    records = [{"body": {"string_value": "up"}}]
    request = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])
    trust = grpc.ssl_channel_credentials((folder / "cert.pem").read_bytes())
    with grpc.secure_channel(f"127.0.0.1:{server.http}", trust, [("grpc.enable_http_proxy", 0)]) as channel:
        export = LogsServiceStub(channel).Export
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            export(request)
        login = "Basic " + base64.b64encode("ada:sécret".encode()).decode()
        export(request, metadata=[("authorization", login), ("x-grainlog-table", "by_grpc")])
    assert native.execute("SELECT message FROM by_grpc") == [("up",)]
