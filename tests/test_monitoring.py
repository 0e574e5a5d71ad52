"""What an operator's tools read: /metrics and the JSON log."""

import json
import socket

import pytest
from conftest import Refusal, Server
from prometheus_client.parser import text_string_to_metric_families


def test_metrics_count_rows_lines_and_queries(server):
    with socket.create_connection(("127.0.0.1", server.line)) as sender:
        sender.sendall(b'a"b n=1i\na"b n="text"\na"b n=\n')
        sender.shutdown(socket.SHUT_WR)
        assert sender.recv(1) == b""
    with pytest.raises(Refusal):
        server.post("SELECT * FROM missing")

    families = text_string_to_metric_families(server.request("GET", "/metrics").decode())
    samples = [sample for family in families for sample in family.samples]

    def total(name, **labels):
        found = [s.value for s in samples if s.name == f"grainlog_{name}" and labels.items() <= s.labels.items()]
        assert found, name
        return sum(found)

    per_table = ["written_rows_total", "table_rows", "spilled_values_total", "rejected_lines_total"]
    assert [total(name, database="default", table='a"b') for name in per_table] == [2, 2, 1, 1]
    assert [total("failed_queries_total"), total("connections_total", port="line")] == [1, 1]


def test_the_log_can_be_json_and_names_only_known_users(tmp_path):
    with (tmp_path / "log").open("w") as log:
        server = Server(tmp_path / "data", "--log-format", "json", stderr=log)
    for name in ["default", "secret-in-the-wrong-field"]:
        with pytest.raises(Refusal):
            server.post("SELECT 1", user=name, password="secret")
    server.stop()

    text = (tmp_path / "log").read_text()
    failures = [event for event in map(json.loads, text.splitlines()) if event["level"] == "WARN"]
    assert [(event["message"], event.get("user")) for event in failures] == [
        ("Authentication failed", "default"),
        ("Authentication failed", None),
    ]
    assert "secret" not in text
