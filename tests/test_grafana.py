"""Replays the OpenTelemetry exporter and Grafana's plugin over the native protocol, on both layouts of the table."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from racer.exporter import COLUMNS, LAYOUTS, LEVELS

ROWS = 100_000
# Five lines to a second, up to a few minutes ago.
FIRST = int(time.time()) // 60 * 60 - ROWS // 5 - 300
LAST = FIRST + ROWS // 5
SERVICES = ["cart", "gateway", "search"]
SEVERITIES = ["INFO", "INFO", "Debug", "warning", "INFO", "ERROR", ""]


@dataclass(frozen=True)
class Line:
    micros: int
    service: str
    severity: str
    body: str
    resource: dict
    attributes: dict

    @classmethod
    def numbered(cls, n):
        service = SERVICES[n % 3]
        body = "Disk FULL on the journal" if n % 40_000 == 7 else f"served order {n}"
        attributes = {"user": str(n // 2), "tries": str(n % 4)} | ({"crash": "yes"} if n == 61_234 else {})
        resource = {"service.name": service, "k8s.pod.name": f"{service}-{n // 25_000}"}
        return cls(FIRST * 10**6 + n * 200_000, service, SEVERITIES[n % 7], body, resource, attributes)

    @property
    def trace(self):
        return f"{self.micros * 0x9E3779B97F4A7C15 % 2**128:032x}"

    def exported(self):
        head = (self.micros * 1000, self.trace, "", 0, self.severity, 0, self.service, self.body)
        return (*head, "", self.resource, "", "shop", "", {}, self.attributes)


LINES = [Line.numbered(n) for n in range(ROWS)]

# Grafana's filters, and what each means.
FILTERS = {
    "": lambda line: True,
    "ServiceName = 'cart' ) AND ( SeverityText != 'INFO'": lambda it: it.service == "cart" and it.severity != "INFO",
    "SeverityText IN ('ERROR', 'warning')": lambda line: line.severity in ("ERROR", "warning"),
    "Body LIKE '%FULL%'": lambda line: "FULL" in line.body,
    "lower(\"Body\") LIKE '%disk full%'": lambda line: "FULL" in line.body,
    "NOT ( Body ILIKE '%Served%' )": lambda line: "served" not in line.body,
    "TraceId IS NULL": lambda line: False,
    "LogAttributes['user'] = '20001'": lambda line: line.attributes["user"] == "20001",
    "LogAttributes['crash'] != ''": lambda line: "crash" in line.attributes,
    "toFloat64OrNull(LogAttributes['tries']) >= 3": lambda line: line.attributes["tries"] == "3",
    "ResourceAttributes['k8s.pod.name'] IN ('search-1')": lambda line: line.resource["k8s.pod.name"] == "search-1",
}


@pytest.fixture(scope="module")
def grafana(server):
    with server.client(compression="lz4", settings={"max_execution_time": 60}, settings_is_important=True) as client:
        yield client


@pytest.fixture(scope="module", params=LAYOUTS)
def layout(server, request):
    layout = LAYOUTS[request.param]
    expired = Line(10**15, "cart", "INFO", "from 2001", {}, {})
    with server.client(compression="lz4", settings={"async_insert": "true"}, settings_is_important=True) as exporter:
        # It declares them again at each start.
        for _ in range(2):
            exporter.execute('CREATE DATABASE IF NOT EXISTS "otel"')
            exporter.execute(layout.create(ttl_days=3))
        assert set(COLUMNS) < {name for name, *_ in exporter.execute(f"DESC TABLE {layout.table}")}
        for batch in ([expired, *LINES[: ROWS // 2]], LINES[ROWS // 2 :]):
            rows = [line.exported() for line in batch]
            exporter.execute(f"INSERT INTO {layout.table} ({', '.join(COLUMNS)}) VALUES", rows)
        exporter.execute(f"OPTIMIZE TABLE {layout.table} FINAL")
    return layout


def seconds(moment):
    return int(moment.replace(tzinfo=UTC).timestamp())


def rows_read(client):
    return client.last_query.progress.rows


def test_every_line_is_kept_until_its_ttl(grafana, layout):
    first = datetime.fromtimestamp(FIRST, UTC).replace(tzinfo=None)
    assert grafana.execute(f"SELECT count(), min(Timestamp) FROM {layout.table}") == [(ROWS, first)]


@pytest.mark.parametrize("condition", FILTERS)
def test_the_list_and_its_volume(grafana, layout, condition):
    first, last = FIRST + 1, LAST - 1000
    # The older table's range is on whole seconds, so all of the last second is within it.
    end = last * 10**6 + (999_999 if layout.range_column == "TimestampTime" else 0)
    matches = [line for line in LINES if first * 10**6 <= line.micros <= end and FILTERS[condition](line)]

    listed = [row[1:] for row in grafana.execute(layout.list_query(first, last, condition, limit=100))]
    newest = matches[:-101:-1]
    assert listed == [(line.body, line.severity, line.trace, line.resource, {}, line.attributes) for line in newest]

    counts = Counter((line.micros // 60_000_000 * 60, line.severity.lower()[:4]) for line in matches)
    minutes = sorted({minute for minute, _ in counts})
    bars = grafana.execute(layout.volume_query(first, last, condition))
    volume = [(seconds(minute), *sums) for minute, *sums in bars]
    assert volume == [(minute, *(counts[minute, level[:4]] for level in LEVELS)) for minute in minutes]


@pytest.mark.parametrize(
    "condition",
    ["", "LogAttributes['user'] = '20001'", "hasToken(lower(Body), 'full')", f"TraceId = '{LINES[5].trace}'"],
    ids=["none", "attribute", "token", "trace"],
)
def test_the_list_reads_few_granules(grafana, layout, condition):
    assert grafana.execute(layout.list_query(FIRST, LAST, condition, limit=100))
    assert rows_read(grafana) <= 4 * 8192


def test_the_volume_is_counted_within_the_scan(grafana, layout):
    plan = [line.strip() for (line,) in grafana.execute(f"EXPLAIN {layout.volume_query(FIRST, LAST)}")]
    above_scan = plan[next(at for at, line in enumerate(plan) if line.startswith("Scan")) - 1]
    assert above_scan.startswith("Aggregate: [count()] by")
    assert above_scan.endswith("SeverityText]")


@pytest.mark.parametrize(("operator", "direction", "step"), [("<=", "DESC", -3), (">=", "ASC", 3)])
def test_the_context_of_a_line(grafana, layout, operator, direction, step):
    line = LINES[50_001]
    context = grafana.execute(
        f'SELECT Timestamp as "timestamp", Body as "body" FROM {layout.table} '
        f"WHERE ( timestamp {operator} fromUnixTimestamp64Nano({line.micros * 1000}) ) "
        f"AND ( ResourceAttributes['service.name'] = '{line.service}' ) ORDER BY timestamp {direction} LIMIT 10"
    )
    assert [body for _, body in context] == [other.body for other in LINES[50_001::step][:10]]
    assert rows_read(grafana) <= 4 * 8192


def test_labels(grafana, layout):
    def values(sql):
        return sorted(value for (value,) in grafana.execute(sql))

    table, keys = layout.table, ["crash", "tries", "user"]
    recent = f"FROM {table} WHERE Timestamp >= now() - INTERVAL 6 HOUR"
    assert values(f'SELECT DISTINCT arrayJoin(mapKeys("LogAttributes")) as keys {recent} LIMIT 1000') == keys
    assert values(f"SELECT DISTINCT arrayJoin(LogAttributes.keys) as keys FROM {table} LIMIT 1000") == keys
    sample = f"(SELECT ResourceAttributes FROM {table} LIMIT 1000)"
    assert values(f"SELECT DISTINCT arrayJoin(mapKeys(ResourceAttributes)) FROM {sample}") == sorted(LINES[0].resource)
    assert values(f"SELECT DISTINCT LogAttributes['crash'] {recent} AND mapContains(LogAttributes, 'crash')") == ["yes"]
    assert values(f'SELECT DISTINCT "ServiceName" FROM {table} WHERE "ServiceName" IS NOT NULL LIMIT 1000') == SERVICES


def test_an_ad_hoc_filter_and_a_row_limit(grafana, layout):
    name = layout.table.replace('"', "")
    since = f"timestamp >= fromUnixTimestamp64Milli({FIRST * 1000 + 1})"
    sql = (
        f'SELECT Timestamp as "timestamp", Body as "body" FROM {layout.table} WHERE {since} ORDER BY timestamp '
        f"settings additional_table_filters={{'{name}' : ' LogAttributes[\\'tries\\'] = \\'2\\' '}}"
    )
    assert [body for _, body in grafana.execute(sql, settings={"limit": 2})] == ["served order 2", "served order 6"]


def test_pickers(grafana, layout):
    name = layout.table.split('"')[3]
    assert ("otel",) in grafana.execute("SHOW DATABASES")
    assert (name,) in grafana.execute('SHOW TABLES FROM "otel"')
    described = [row[:2] for row in grafana.execute(f"DESC TABLE {layout.table}")]
    assert described[: len(COLUMNS)] == list(COLUMNS.items())
    columns = f"SELECT name, type FROM system.columns WHERE database IN ('otel') AND table = '{name}'"
    assert grafana.execute(columns) == described
