"""Fields that are no plain columns: a map's keys, as on the OpenTelemetry exporter's table, JSON paths, and more."""

import json
import random
import subprocess
from collections import Counter

import pytest
from clickhouse_driver.errors import ServerException
from conftest import BINARY
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from playwright.sync_api import expect
from racer.exporter import LAYOUTS

from .logs import SECOND, START, send

OTEL = {"db": "otel", "table": "logs"}
TRACE = "0af7651916cd43dd8448eb211c80319c"


def exported(number):
    """One a minute, so the default range has only the last sixty."""
    attributes = {"http.method": ["GET", "GET", "POST", "PUT"][number % 4], "http.status_code": str(200 + number % 3)}
    attributes |= {"body": "json", "x-request-id": f"r{number // 2}"}
    attributes |= {"cache.hit": "yes"} if number == 170 else {}
    attributes |= {"trace_id": TRACE} if number == 9 else {}
    return {
        "Timestamp": f"2024-03-01 {10 + number // 60}:{number % 60:02}:00",
        "TraceId": TRACE if number in (3, 100, 179) else f"{number + 1:032x}",
        "SeverityText": "ERROR" if number % 10 == 0 else "INFO",
        "ServiceName": "cart",
        "Body": f"served {number}",
        "ResourceAttributes": {"service.name": "cart", "k8s.pod.name": f"cart-{number % 2}"},
        "LogAttributes": attributes if number % 7 else {},
    }


ROWS = [exported(number) for number in range(180)]


def bodies(keep):
    return [row["Body"] for row in reversed(ROWS) if keep(row["ResourceAttributes"] | row["LogAttributes"])]


def insert(server, table, rows):
    server.post(f"INSERT INTO {table} FORMAT JSONEachRow", "\n".join(map(json.dumps, rows)))


def facet(ui, name):
    """Its values, once it is open."""
    region = ui.page.get_by_role("region", name=name, exact=True)
    if region.locator(".name").get_attribute("aria-expanded") == "false":
        region.locator(".name").click()
    return region.locator(".value")


@pytest.fixture(scope="module")
def otel(server):
    with server.client() as client:
        client.execute("CREATE DATABASE otel")
        client.execute(LAYOUTS["current"].create())
        insert(server, "otel.logs", ROWS[:120])
        client.execute("SYSTEM FLUSH TABLE otel.logs")
    insert(server, "otel.logs", ROWS[120:])


SEARCHES = {
    "http.method:post": lambda keys: keys.get("http.method") == "POST",
    "http.method: POST": lambda keys: keys.get("http.method") == "POST",
    "*:POST": lambda keys: keys.get("http.method") == "POST",
    "-http.method:GET k8s.pod.name:cart-1": lambda it: (
        it.get("http.method") != "GET" and it["k8s.pod.name"] == "cart-1"
    ),
    "http.status_code:<202": lambda keys: keys.get("http.status_code") in ("200", "201"),
    "http.method:<H": lambda keys: keys.get("http.method") == "GET",
    "http.method:/^(PUT)?$/": lambda keys: keys.get("http.method") == "PUT",
    "-http.method:*": lambda keys: "http.method" not in keys,
    "LogAttributes.body:json": lambda keys: "body" in keys,
    "__otel_materialized_k8s.pod.name:cart-0": lambda keys: keys["k8s.pod.name"] == "cart-0",
    "trace_id:*": lambda keys: "trace_id" in keys,
}


def test_sql_and_the_terminal_find_a_key_by_its_own_name(server, otel):
    with server.client() as client:
        for query, keep in SEARCHES.items():
            for uses_indexes in (0, 1):
                sql = "SELECT Body FROM otel.logs WHERE search(%(query)s) ORDER BY Timestamp DESC"
                found = client.execute(sql, {"query": query}, settings={"use_skip_indexes": uses_indexes})
                assert [body for (body,) in found] == bodies(keep), query
        for statement in ("SELECT 1 FROM otel.logs", "DELETE FROM otel.logs"):
            with pytest.raises(ServerException, match=r"no field `ServiceNam`\. Did you mean `ServiceName`"):
                client.execute(f"{statement} WHERE search('-ServiceNam:cart')")

    command = [BINARY, "search", "--port", str(server.native), "--database", "otel", "--json", "cache.hit:yes"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(printed)["Body"] == "served 170"


def test_a_view_on_a_key_that_a_write_lacks_does_not_fail_it(server, table):
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (host String, labels Map(String, String)) ORDER BY host")
        insert(server, table, [{"host": "a", "labels": {"hosts": "2"}}])
        select = f"SELECT host FROM {table} WHERE search('hosts:2')"
        client.execute(f"CREATE MATERIALIZED VIEW {table}_view ORDER BY host AS {select}")
        insert(server, table, [{"host": "b"}])
        insert(server, table, [{"host": "c", "labels": {"hosts": "2"}}])
        assert client.execute(f"SELECT host FROM {table}_view") == [("c",)]


@pytest.mark.firefox
def test_a_key_is_searched_completed_and_counted(ui, otel):
    ui.open(**OTEL, range="all", q="*:POST")
    ui.shows(bodies(SEARCHES["*:POST"]))
    ui.search("")
    counts = Counter(row["LogAttributes"].get("http.method", "(none)") for row in ROWS)
    expected = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    expect(facet(ui, "http.method")).to_have_text([f"{value}{count}" for value, count in expected])
    ui.press("PUT")
    ui.shows(bodies(lambda keys: keys.get("http.method") == "PUT"))
    expect(ui.button("PUT")).to_be_focused()

    ui.box.fill("")
    ui.box.press_sequentially("pod.n")
    ui.page.get_by_role("option", name="k8s.pod.name: text", exact=True).click()
    ui.page.get_by_role("option", name="cart-1").click()
    ui.box.press("Enter")
    ui.shows(bodies(lambda keys: keys["k8s.pod.name"] == "cart-1"))


def test_a_maps_facet_lists_its_keys_and_any_key_is_found_by_typing(ui, otel):
    ui.open(**OTEL, q="k8s.pod.name:cart-1")
    expect(facet(ui, "ResourceAttributes")).to_have_text(["k8s.pod.name30", "service.name30"])
    # No row of this search has it.
    ui.box.fill("")
    ui.box.press_sequentially("cache")
    expect(ui.page.locator("#completions code")).to_have_text(["cache.hit:"])
    ui.open(**OTEL, q="k8s.pod.name:cart-1")
    expect(ui.page.get_by_role("region", name="LogAttributes.body")).to_be_visible()
    ui.page.locator("#field-filter").fill("HIT")
    expect(facet(ui, "cache.hit")).to_have_text(["(none)30"])


def test_a_rows_keys_filter_and_become_columns(ui, otel):
    ui.open(**OTEL, range="all")
    ui.rows.first.click()
    shown = {name: value for _, name, value in ui.cells("#view .details tr")}
    assert [shown.get(name) for name in ("http.method", "LogAttributes.body", "LogAttributes")] == ["PUT", "json", None]
    assert shown["__otel_materialized_k8s.pod.name"] == shown["k8s.pod.name"] == "cart-1"
    details = ui.page.locator("#view .details")
    for name in ("http.method", "__otel_materialized_k8s.pod.name"):
        details.get_by_role("button", name=f"Show {name} as a column").click()
    ui.page.reload()
    ui.settle()
    assert ui.cells("#view .row .line")[0][-3:] == ["PUT", "cart-1", "served 179"]
    ui.rows.first.click()
    details.get_by_role("button", name="Exclude http.method PUT").click()
    ui.shows(bodies(lambda keys: keys.get("http.method") != "PUT"))


def test_a_mistyped_key_is_pointed_out(ui, otel):
    ui.open(**OTEL, range="all", q="-http.methd:GET")
    hints = ui.page.locator("#hints")
    expect(hints).to_contain_text("There is no field http.methd. Did you mean http.method?")
    ui.press("-http.method:GET")
    ui.shows(bodies(lambda keys: keys.get("http.method") != "GET"))
    expect(hints).to_be_hidden()
    ui.search("levle:error")
    expect(hints).to_contain_text("Did you mean level?")


def test_live_takes_back_the_hint_once_a_row_has_the_key(ui, server, table):
    server.post(f"CREATE TABLE {table} (message String, labels Map(String, String)) ORDER BY ()")
    insert(server, table, [{"message": "first"}])
    ui.open(table=table, live=1, q="-tenant:acme")
    hints = ui.page.locator("#hints")
    expect(hints).to_contain_text("There is no field tenant")
    insert(server, table, [{"message": "second", "labels": {"tenant": "other"}}])
    ui.shows(["second", "first"])
    expect(hints).to_be_hidden()


def test_the_exporters_keys_are_on_the_screen_and_no_name_is_cut(ui, otel):
    ui.open(**OTEL)
    expect(ui.button("k8s.pod.name")).to_be_in_viewport()
    names = ui.page.locator(".facet .name")
    assert names.evaluate_all("all => all.filter((name) => name.scrollWidth > name.clientWidth).length") == 0


def test_context_keeps_to_the_rows_own_pod_and_its_place(ui, otel):
    ui.open(**OTEL, q='"served 171"')
    ui.rows.first.click()
    ui.press("Show context")
    lines = ui.page.locator("#context .message")
    expect(lines).to_have_text([f"served {number}" for number in range(111, 180, 2)])
    expect(ui.page.locator("#context-sources label")).to_have_text(["service.name: cart", "k8s.pod.name: cart-1"])

    ui.button("Earlier lines").scroll_into_view_if_needed()
    read = lines.filter(has_text="served 111")
    before = read.bounding_box()["y"]
    ui.press("Earlier lines")
    expect(lines).to_have_count(65)
    assert read.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_context_goes_by_the_source_that_the_row_has(ui, server, table):
    sources = [{"service": "api"}, {"app": "sshd"}, {"app": "cron"}, {"service": "api", "app": "sshd"}, {}]
    rows = [{"ts": START + number * SECOND, "message": f"m{number}"} | sources[number % 5] for number in range(10)]
    send(server, table, rows)
    for number, neighbours in [(2, [2, 7]), (3, [3, 8]), (4, [2, 1, 4, 6, 7, 9])]:
        ui.open(table=table, q=f"m{number}")
        ui.rows.first.click()
        ui.press("Show context")
        expect(ui.page.locator("#context .message")).to_have_text([f"m{at}" for at in sorted(neighbours)])


def test_an_id_leads_to_all_its_rows(ui, otel):
    ui.open(**OTEL, q="179")
    ui.rows.first.click()
    ui.press("All rows of this request")
    ui.shows(["served 179", "served 178"])
    ui.open(**OTEL, q="179")
    ui.rows.first.click()
    ui.press("All rows of this trace")
    ui.shows(["served 179", "served 100", "served 9", "served 3"])


def test_rows_from_the_opentelemetry_sdk(ui, server, table):
    """Another row of their table has its attributes in a map, so one field is both a column and a key."""
    server.post(f"CREATE TABLE {table} (ts DateTime64(9), message String, attributes Map(String, String)) ORDER BY ts")
    exporter = OTLPLogExporter(f"{ui.origin}/v1/logs", headers={"X-Grainlog-Table": table})
    provider = LoggerProvider(Resource({"service.name": "pay", "k8s.pod.name": "pay-0"}))
    provider.add_log_record_processor(BatchLogRecordProcessor(exporter))
    logger = provider.get_logger("payments")
    with TracerProvider().get_tracer("test").start_as_current_span("pay") as span:
        logger.emit(timestamp=START, body="card sent", attributes={"http.method": "POST"})
        logger.emit(timestamp=START + 9000 * SECOND, body="card declined", attributes={"http.method": "GET"})
    logger.emit(timestamp=START + 9001 * SECOND, body="refund", attributes={"http.method": "POST"})
    provider.shutdown()
    trace = f"{span.get_span_context().trace_id:032x}"
    attributes = {"http.method": "POST", "TraceId": trace}
    insert(server, table, [{"ts": "2024-03-01 12:20:00", "message": "served 150", "attributes": attributes}])

    ui.open(table=table, q="http.method:POST")
    ui.shows(["refund", "served 150"])
    expect(facet(ui, "http.method")).to_have_text(["POST2"])
    ui.search("declined")
    ui.rows.first.click()
    ui.press("All rows of this trace")
    ui.shows(["card declined", "served 150", "card sent"])


def test_json_paths_and_keys_in_extra(ui, server, table):
    with server.client() as client:
        columns = "n UInt8, message String, doc JSON, _extra Map(String, String)"
        client.execute(f"CREATE TABLE {table} ({columns}) ORDER BY n")
    rows = [
        {"n": 0, "message": "first", "doc": {"user": {"name": "ana", "id": 2**63 - 1}}, "_extra": {"zone": "east"}},
        {"n": 1, "message": "second", "doc": {"user": {"name": "bo", "id": 7}}},
    ]
    insert(server, table, rows)
    ui.open(table=table, col=["user.name", "zone", "message"])
    assert ui.cells("#view .row .line") == [["bo", "", "second"], ["ana", "east", "first"]]
    expect(facet(ui, "user.name")).to_have_text(["ana1", "bo1"])
    expect(facet(ui, "zone")).to_have_text(["(none)1", "east1"])
    ui.rows.last.click()
    ui.page.locator("#view").get_by_role("button", name=f"Include user.id {2**63 - 1}").click()
    ui.shows(["first"])


TYPED = {
    "message String": ["payment failed", "payment failed again", "Payment failed", 'a "b"\n\\*', ""],
    "text Nullable(String)": ["a", "A", "", None, "x y:z", "007"],
    "small Int8": [-1, 0, 7],
    "big UInt64": [2**64 - 1, 2**64 - 2, 0],
    "single Float32": [0.1, 1e30, "nan", "-inf"],
    "double Nullable(Float64)": [0.1, 1e-7, 12345678901234567890.0, 1e21, "nan", None],
    "money Decimal(18, 4)": ["10.5", "-0.0001", "3"],
    "flag Nullable(Bool)": [True, False, None],
    "day Date": ["2024-03-01", "1970-01-01"],
    "at DateTime64(3, 'Europe/Berlin')": ["2024-10-27T00:30:00.250Z", "2024-10-27T01:30:00.250Z"],
    "id UUID": ["0af76519-16cd-43dd-8448-eb211c80319c", "00000000-0000-0000-0000-000000000000"],
    "v4 IPv4": ["10.0.0.7", "0.0.0.0"],
    "v6 IPv6": ["::1", "2001:db8::7"],
    "kind Enum8('' = 0, 'a' = 1, 'A' = 2)": ["", "a", "A"],
    "code FixedString(3)": ["abc", "ABC", "a"],
    "tags Array(String)": [[], [""], ["a"], ["a", "a", "b c"]],
    "ports Array(UInt16)": [[], [80], [80, 443]],
    "one Map(String, String)": [{}, {"k": "a"}, {"k": "b", "a key:": "x"}],
    "two Map(String, LowCardinality(String))": [{}, {"k": "a"}, {"k": ""}],
    "sums Map(String, UInt32)": [{}, {"k": 0}, {"k": 5, "hits": 0}],
    "doc JSON": [{}, {"k": "a"}, {"k": 5, "p": {"q": True}}, {"p": {"q": ""}}, {"p": {"q": 1.5}}],
}


def test_each_count_is_that_of_the_rows_that_its_click_finds(ui, server, table):
    rng = random.Random(5)
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (ts DateTime DEFAULT now(), {', '.join(TYPED)}) ORDER BY ts")
    insert(server, table, [{key.split()[0]: rng.choice(values) for key, values in TYPED.items()} for _ in range(200)])
    drifting = [{"status": 7}, {"status": "007"}, {"status": "slow"}, {"took": 10.5}, {"took": "10.50"}]
    server.request("POST", f"/ingest?table={table}&format=json", "\n".join(map(json.dumps, drifting)))
    server.post(f"INSERT INTO {table} (message, text) VALUES (unhex('61fffe62'), unhex('ff'))")
    ui.open(table=table, range="all")
    names = [*(key.split()[0] for key in TYPED if key != "doc JSON"), "status", "took", "k", "a key:", "hits", "p.q"]
    for name in names:
        expect(facet(ui, name).first).to_be_visible()
    # The page's own terms are run as a click would run them, but without drawing each result.
    counted = ui.page.evaluate(
        """async (names) => {
            const { termFor } = await import("/ui/js/logs/terms.js");
            const { countValues } = await import("/ui/js/logs/values.js");
            const { keyColumn } = await import("/ui/js/logs/keys.js");
            const search = await (await import("/ui/js/logs/search.js")).prepare(new AbortController().signal);
            const terms = [];
            for (const name of names) {
                for (const [value, count] of await countValues(name, search.matches, 20, search.signal)) {
                    terms.push([termFor(search.column(name) ?? keyColumn(name), value), count]);
                }
            }
            return terms;
        }""",
        names,
    )
    assert len(counted) > 3 * len(names)
    with server.client() as client:
        sql = f"SELECT countIf(search(%(term)s, 'Asia/Kolkata')), countIf(search(%(other)s)) FROM {table}"
        found = [(term, *client.execute(sql, {"term": term, "other": f"NOT {term}"})[0]) for term, _ in counted]
    assert found == [(term, count, 206 - count) for term, count in counted]
