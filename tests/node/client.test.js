// The stock @clickhouse/client against the server at GRAINLOG_URL. test_stock_clients.py runs it.

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { after, test } from "node:test";

import { createClient } from "@clickhouse/client";

const ROWS = [
  { id: 1, ts: "2024-05-01 12:00:00.500", message: 'it\'s "é"\n\\', tags: { k: "v" }, codes: [1, null] },
  { id: 2, ts: "2024-05-01 12:00:01.000", message: null, tags: {}, codes: [] },
];
const COLUMNS =
  "id UInt32, ts DateTime64(3), message Nullable(String), tags Map(String, String), codes Array(Nullable(UInt8))";

function connect(options) {
  const client = createClient({ url: process.env.GRAINLOG_URL, ...options });
  after(() => client.close());
  return client;
}

async function select(client, query, options = {}) {
  return (await client.query({ query, format: "JSONEachRow", ...options })).json();
}

for (const compressed of [false, true]) {
  const client = connect({ compression: { request: compressed, response: compressed } });
  const inserts = {
    JSONEachRow: ROWS,
    JSONCompactEachRow: ROWS.map(Object.values),
    JSON: { meta: [], data: ROWS },
  };
  for (const [format, values] of Object.entries(inserts)) {
    test(`rows in ${format} come back, compressed: ${compressed}`, async () => {
      const table = `${format}_${compressed}`;
      await client.command({ query: `CREATE TABLE ${table} (${COLUMNS}) ENGINE = MergeTree ORDER BY id` });
      const { summary } = await client.insert({ table, values, format });
      assert.equal(summary.written_rows, "2");
      assert.deepEqual(await select(client, `SELECT * FROM ${table} ORDER BY id`), ROWS);
      const { data, meta, rows } = await (await client.query({ query: `SELECT * FROM ${table} ORDER BY id` })).json();
      assert.deepEqual([data, meta[0], rows], [ROWS, { name: "id", type: "UInt32" }, 2]);
    });
  }
}

const client = connect({ session_id: "node" });

test("rows stream both ways", async () => {
  await client.command({ query: "CREATE TABLE streamed (n UInt32, s String) ENGINE = MergeTree ORDER BY n" });
  const rows = Array.from({ length: 30_000 }, (_, n) => ({ n, s: "x".repeat(50) }));
  await client.insert({ table: "streamed", values: Readable.from(rows), format: "JSONEachRow" });
  const received = [];
  for await (const some of (await client.query({ query: "SELECT * FROM streamed ORDER BY n", format: "JSONEachRow" })).stream()) {
    received.push(...some.map((row) => row.json()));
  }
  assert.deepEqual(received, rows);
});

test("parameters, sessions and pings", async () => {
  const query_params = { s: "a\t'b\\", list: ["x'", "y"], at: new Date(1714564800500), map: { k: 1 } };
  const query = "SELECT {s:String} s, {list:Array(String)} list, {at:DateTime64(3)} at, {map:Map(String, UInt8)} map";
  assert.deepEqual(await select(client, query, { query_params }), [{ ...query_params, at: "2024-05-01 12:00:00.500" }]);
  await client.command({ query: "SET limit = 1" });
  assert.deepEqual(await select(client, "SELECT number FROM numbers(3)"), [{ number: 0 }]);
  assert.deepEqual([await client.ping(), await client.ping({ select: true })], [{ success: true }, { success: true }]);
});

test("an error has its code and type", async () => {
  await assert.rejects(select(client, "SELECT * FROM missing"), { code: "60", type: "UNKNOWN_TABLE" });
});
