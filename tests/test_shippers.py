"""The HTTP routes for shippers, through the real SDKs and clients."""

import logging
import shutil
import subprocess
from pathlib import Path

import grpc
import pytest
from conftest import PATIENCE, program
from elasticsearch import Elasticsearch, helpers
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter as GrpcLogExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

TEN = 1_772_359_200


def select(server, sql):
    with server.client() as client:
        return client.execute(sql)


def by_http(server, table, compression):
    url = f"http://127.0.0.1:{server.http}/v1/logs"
    return OTLPLogExporter(url, headers={"X-Grainlog-Table": table}, compression=Compression[compression])


def by_grpc(server, table, compression):
    url = f"http://127.0.0.1:{server.http}"
    return GrpcLogExporter(url, headers={"x-grainlog-table": table}, compression=grpc.Compression[compression])


@pytest.mark.parametrize("compression", ["NoCompression", "Gzip", "Deflate"])
@pytest.mark.parametrize("connect", [by_http, by_grpc])
def test_opentelemetry_sdk(server, table, connect, compression, caplog):
    exporter = connect(server, table, compression)
    provider = LoggerProvider(Resource({"service.name": "checkout"}))
    provider.add_log_record_processor(BatchLogRecordProcessor(exporter))
    logger = provider.get_logger("payments", "1.2")
    attributes = {"http.status": 502, "retry": True, "took": 0.5, "hops": ["a", "b"]}
    with TracerProvider().get_tracer("test").start_as_current_span("pay") as span:
        logger.emit(
            timestamp=TEN * 10**9 + 1, severity_number=SeverityNumber.ERROR, body="refused é", attributes=attributes
        )
    logger.emit(timestamp=TEN * 10**9 + 2, severity_text="note", body={"msg": "up", "user": {"id": 7}})
    provider.shutdown()

    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    columns = "toUnixTimestamp64Nano(ts), message, level, `service.name`, `scope.name`, trace_id"
    assert select(server, f"SELECT {columns} FROM {table} ORDER BY ts") == [
        (TEN * 10**9 + 1, "refused é", "ERROR", "checkout", "payments", f"{span.get_span_context().trace_id:032x}"),
        (TEN * 10**9 + 2, "up", "note", "checkout", "payments", None),
    ]
    assert select(server, f"SELECT `http.status`, retry, took, hops, `user.id` FROM {table} ORDER BY ts") == [
        (502, True, 0.5, '["a","b"]', None),
        (None, None, None, None, 7),
    ]


def test_influxdb_client(server, table):
    with InfluxDBClient(f"http://127.0.0.1:{server.http}", token="any", org="any", enable_gzip=True) as client:
        assert client.ping()
        write = client.write_api(SYNCHRONOUS).write
        write("any", record=Point(table).tag("host", "a b").field("message", 'say "hi"').time(TEN, "s"))
        with pytest.raises(ApiException, match="partial write") as refusal:
            write("any", record=f"{table} n=1i {TEN}001\n{table} n=one", write_precision="ms")
    assert refusal.value.status == 400
    assert select(server, f"SELECT toUnixTimestamp64Milli(ts), host, message, n FROM {table} ORDER BY ts") == [
        (TEN * 1000, "a b", 'say "hi"', None),
        (TEN * 1000 + 1, None, None, 1),
    ]


def test_elasticsearch_client(server, table):
    actions = [{"_index": f"{table}-2026.03.01", "@timestamp": TEN + n, "message": f"m{n}"} for n in range(1200)]
    with Elasticsearch(f"http://127.0.0.1:{server.http}/elasticsearch", http_compress=True) as client:
        assert client.ping()
        assert client.info()["version"]["number"].startswith("8.")
        assert client.indices.exists_index_template(name="filebeat")
        assert client.ilm.put_lifecycle(name="filebeat", policy={"phases": {}})["acknowledged"]
        assert client.ingest.put_pipeline(id="nginx-access", processors=[])["acknowledged"]
        assert client.indices.exists(index=table)
        assert client.indices.create(index=f"<{table}-{{now/d}}-000001>", aliases={table: {}})["acknowledged"]
        assert client.xpack.info()["features"]["ilm"]["enabled"]
        [node] = client.nodes.info(metric="http")["nodes"].values()
        assert node["http"]["publish_address"] == f"127.0.0.1:{server.http}"
        assert client.index(index=table, id="a/b", document={"@timestamp": TEN})["result"] == "created"
        removal = {"_op_type": "delete", "_index": table, "_id": "1"}
        stored, errors = helpers.bulk(client, [*actions, removal], raise_on_error=False)
    assert stored == 1200
    assert [error["delete"]["status"] for error in errors] == [400]
    assert select(server, f"SELECT count(), toUnixTimestamp(max(ts)), max(message), max(_id) FROM {table}") == [
        (1201, TEN + 1199, "m999", "a/b")
    ]


@pytest.fixture(scope="module")
def winston(tmp_path_factory):
    project = shutil.copytree(Path(__file__).parent / "node/winston", tmp_path_factory.mktemp("node") / "winston")
    install = [program("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(install, cwd=project, check=True)
    return [program("node"), project / "send.js"]


@pytest.mark.parametrize("encoding", ["json", "protobuf"])
def test_winston_loki_sends_nothing_again_after_a_rejected_entry(server, table, winston, encoding):
    subprocess.run([*winston, f"http://127.0.0.1:{server.http}", table, encoding], timeout=PATIENCE, check=True)
    assert select(server, f"SELECT message, tenant FROM {table} ORDER BY message") == [
        (message, "shop") for message in ["first é", "last", "quoted"]
    ]
    assert select(server, f"SELECT level, app FROM {table} WHERE message = 'last'") == [("error", "cart")]
