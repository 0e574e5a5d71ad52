// HyperDX's own query builder and client against the server at GRAINLOG_URL. test_hyperdx.py fills the table and runs it.

const assert = require("node:assert/strict");
const { test } = require("node:test");

const { ClickhouseClient } = require("@hyperdx/common-utils/dist/clickhouse");
const { getMetadata } = require("@hyperdx/common-utils/dist/metadata");
const { renderChartConfig } = require("@hyperdx/common-utils/dist/renderChartConfig");

const client = new ClickhouseClient({ host: process.env.GRAINLOG_URL, username: "default", password: "" });
const metadata = getMetadata(client);

const TABLE = { databaseName: "default", tableName: "otel_logs", connectionId: "grainlog" };
const CHART = {
  connection: TABLE.connectionId,
  from: TABLE,
  timestampValueExpression: "Timestamp",
  implicitColumnExpression: "Body",
  dateRange: [new Date("2026-03-08T10:00:00Z"), new Date("2026-03-08T11:00:00Z")],
  where: "",
  whereLanguage: "lucene",
};

async function chart(config, prefix = "") {
  const { sql, params } = await renderChartConfig({ ...CHART, ...config }, metadata);
  const result = await client.query({ query: prefix + sql, query_params: params, format: "JSON" });
  return (await result.json()).data;
}

test("it finds the table's fields and their values", async () => {
  assert.match((await metadata.getTableMetadata(TABLE)).primary_key, /ServiceName/);
  const paths = (await metadata.getAllFields(TABLE)).map((field) => field.path.join("/"));
  assert.ok(paths.includes("Body") && paths.includes("LogAttributes/took"), paths.join());
  const pods = await metadata.getMapValues({ ...TABLE, column: "ResourceAttributes", key: "k8s.pod.name" });
  assert.deepEqual(pods.sort(), ["api-1", "db-1"]);
  const [{ value }] = await metadata.getKeyValues({ chartConfig: { ...CHART, select: "" }, keys: ["SeverityText"] });
  assert.deepEqual(value.sort(), ["error", "info"]);
});

const SEARCHES = {
  DISK: ["4", "2"],
  '"disk full"': ["2"],
  "*isk*": ["4", "2"],
  "-disk": ["3", "1"],
  "ServiceName:api AND SeverityText:error": ["2"],
  "SeverityNumber:>10 OR started": ["4", "2", "1"],
  "SeverityNumber:[1 TO 9]": ["3", "1"],
  "LogAttributes.took:*": ["3", "2", "1"],
  'ResourceAttributes.k8s.pod.name:"db-1"': ["4"],
};

for (const [where, spans] of Object.entries(SEARCHES)) {
  test(`it searches for ${where}`, async () => {
    const rows = await chart({ select: "Timestamp, SpanId", where, orderBy: "Timestamp DESC", limit: { limit: 200 } });
    assert.deepEqual(
      rows.map((row) => row.SpanId),
      spans,
    );
  });
}

test("it draws charts, with times that a browser can read", async () => {
  const took = (aggFn, more) => ({ aggFn, valueExpression: "LogAttributes['took']", aggCondition: "", ...more });
  const select = [
    { aggFn: "count", valueExpression: "", aggCondition: "SeverityText:error", aggConditionLanguage: "lucene" },
    took("sum"),
    took("max"),
    took("count_distinct"),
    took("quantile", { level: 0.5 }),
  ];
  const rows = await chart({ select, granularity: "1 minute", where: "ServiceName:api" });
  const times = rows.map((row) => row.__hdx_time_bucket);
  assert.deepEqual(times, ["2026-03-08T10:00:00Z", "2026-03-08T10:02:00Z"]);
  assert.deepEqual(
    rows.map((row) => Object.values(row).slice(0, select.length).map(Number)),
    [
      [1, 20, 15, 2, 10],
      [0, 40, 40, 1, 40],
    ],
  );
});

test("it estimates what a search will read", async () => {
  const [estimate] = await chart({ select: "Body" }, "EXPLAIN ESTIMATE ");
  assert.deepEqual([estimate.table, Number(estimate.rows)], ["otel_logs", 4]);
});
