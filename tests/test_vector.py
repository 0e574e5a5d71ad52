"""The requests of Vector's `clickhouse` sink, replayed. It drops a batch on 400, and sends it again on 503."""

import gzip
import json
import socket

import pytest
from conftest import Refusal, Server, wait_until

COLUMNS = """timestamp DateTime64(3, 'UTC'), host LowCardinality(String) DEFAULT 'unknown', message String,
    status UInt16, labels Map(String, String), `kubernetes.pod_name` String"""
EVENTS = [
    {
        "timestamp": "2024-05-01T12:00:00.123456789Z",
        "host": "web-1",
        "message": 'GET / "é"',
        "status": 200,
        "labels": {"app": "shop", "replicas": 3},
        "kubernetes": {"pod_name": "shop-1", "pod_uid": "u"},
        "source_type": "kubernetes_logs",
    },
    {"timestamp": "2024-05-01T14:00:01+02:00", "message": "bare", "status": None},
]


def send(server, table, events, name="JSONEachRow", **settings):
    lines = b"\n".join(json.dumps(event, ensure_ascii=False).encode() for event in events)
    headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip"}
    settings = {"input_format_skip_unknown_fields": 1, "date_time_input_format": "best_effort"} | settings
    sql = f'INSERT INTO "default"."{table}" FORMAT {name}'
    server.post(sql, gzip.compress(lines), headers, input_format_import_nested_json=1, **settings)


@pytest.fixture
def logs(server, table):
    server.post(f"CREATE TABLE {table} ({COLUMNS}) ENGINE = MergeTree ORDER BY timestamp")
    return table


def test_a_batch_fills_columns_maps_and_defaults(server, logs):
    assert server.request("GET", "/?query=SELECT%201") == b"1\n"
    send(server, logs, EVENTS, async_insert=1, wait_for_async_insert=1, insert_distributed_one_random_shard=1)
    assert server.post(f"SELECT * FROM {logs} ORDER BY timestamp").decode().splitlines() == [
        "2024-05-01 12:00:00.123\tweb-1\tGET / \"é\"\t200\t{'app':'shop','replicas':'3'}\tshop-1",
        "2024-05-01 12:00:01.000\tunknown\tbare\t0\t{}\t",
    ]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"timestamp": "soon"}, "`timestamp`"),
        ({"status": "OK"}, "`status`"),
        ({"labels": [1]}, "`labels`"),
        (7, "Row 3"),
    ],
)
def test_bad_data_is_400_and_stores_nothing(server, logs, event, cause):
    with pytest.raises(Refusal, match=f"^400 .*{cause}"):
        send(server, logs, [*EVENTS, event])
    assert server.post(f"SELECT count() FROM {logs}") == b"0\n"


def test_events_can_be_kept_as_text(server, logs):
    with pytest.raises(Refusal, match=r"^400 .*one String or JSON column"):
        send(server, logs, EVENTS, "JSONAsString")
    server.post("CREATE TABLE raw (event String) ENGINE = MergeTree ORDER BY tuple()")
    send(server, "raw", EVENTS, "JSONAsString")
    assert list(map(json.loads, server.post("SELECT * FROM raw ORDER BY _seq FORMAT TSVRaw").splitlines())) == EVENTS


def test_an_unknown_field_is_400_unless_it_is_to_be_skipped(server, logs):
    with pytest.raises(Refusal, match=r"^400 .*kubernetes\.pod_uid"):
        send(server, logs, EVENTS, input_format_skip_unknown_fields=0)


def test_a_row_on_which_the_tables_expression_fails_is_400(server, table):
    server.post(f"CREATE TABLE {table} (n UInt8, m UInt8 MATERIALIZED intDiv(1, n)) ENGINE = MergeTree ORDER BY n")
    with pytest.raises(Refusal, match=r"^400 .*ILLEGAL_DIVISION"):
        send(server, table, [{"n": 0}])


def test_overload_is_503_and_a_retry_stores_each_row_once(tmp_path):
    server = Server(tmp_path, "--max-connections", "1")

    def is_stored():
        try:
            send(server, "logs", EVENTS)
        except Refusal as refusal:
            return not str(refusal).startswith("503 ")
        return True

    with server.client() as client:
        client.execute(f"CREATE TABLE logs ({COLUMNS}) ENGINE = MergeTree ORDER BY timestamp")
        with socket.create_connection(("127.0.0.1", server.http)):
            assert not is_stored()
        wait_until(is_stored)
        assert client.execute("SELECT count() FROM logs") == [(2,)]
    server.stop()
