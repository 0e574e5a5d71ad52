"""OTLP over gRPC, through gRPC's own client."""

import socket

import grpc
import pytest
from conftest import PATIENCE, Server
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub

EXPORT = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"


def request(*texts):
    records = [{"time_unix_nano": 1_772_359_200 * 10**9, "body": {"string_value": text}} for text in texts]
    return ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.http}", [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def test_large_calls_at_once_are_each_stored_once(server, channel, table):
    export = LogsServiceStub(channel).Export
    requests = [request(*[f"{call} {n} " + "x" * 1000 for n in range(1500)]) for call in range(12)]
    metadata = [("x-grainlog-table", table), ("x-scope-orgid", "shop")]
    calls = [export.future(sent, PATIENCE, metadata) for sent in requests + requests[:3]]
    assert not any(call.result().HasField("partial_success") for call in calls)
    assert server.post(f"SELECT count(), uniqExact(message), any(tenant) FROM {table}") == b"18000\t18000\tshop\n"


def test_a_record_that_fails_costs_no_other(server, channel, table):
    columns = "ts DateTime, message String, n Int8 MATERIALIZED toInt8(message)"
    server.post(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY ts")
    reply = LogsServiceStub(channel).Export(request("1", "one"), PATIENCE, [("x-grainlog-table", table)])
    assert reply.partial_success.rejected_log_records == 1
    assert server.post(f"SELECT n FROM {table}") == b"1\n"


@pytest.mark.parametrize(
    ("method", "body", "metadata", "code", "cause"),
    [
        (EXPORT, b"\x0a\x7f", [], "INVALID_ARGUMENT", "protobuf"),
        (EXPORT, bytes(65 << 20), [], "RESOURCE_EXHAUSTED", "at most 64 MiB"),
        (EXPORT, request("a").SerializeToString(), [("x-grainlog-database", "system")], "PERMISSION_DENIED", "system"),
        ("/opentelemetry.proto.collector.trace.v1.TraceService/Export", b"", [], "UNIMPLEMENTED", "nothing here"),
    ],
    ids=["broken", "large", "readonly", "traces"],
)
def test_a_failure_has_its_code_and_its_cause(channel, method, body, metadata, code, cause):
    with pytest.raises(grpc.RpcError) as failure:
        channel.unary_unary(method)(body, PATIENCE, metadata)
    assert failure.value.code().name == code
    assert cause in failure.value.details()


def test_two_messages_in_one_call_store_nothing(server, channel, table):
    messages = iter([request("a").SerializeToString()] * 2)
    with pytest.raises(grpc.RpcError, match="not one message"):
        channel.stream_unary(EXPORT)(messages, PATIENCE, [("x-grainlog-table", table)])
    assert server.post(f"EXISTS {table}") == b"0\n"


def test_an_idle_connection_is_closed(tmp_path):
    server = Server(tmp_path, "--peer-timeout", "1")
    with socket.create_connection(("127.0.0.1", server.http), PATIENCE) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0")
        settings_frame = 4
        assert connection.makefile("rb").read()[3] == settings_frame
    server.stop()
