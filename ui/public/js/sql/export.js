// Saving a result. The query runs again, since the page holds only its first rows.

import { post, query } from "../api.js";
import { make } from "../dom.js";
import { counted } from "../format.js";
import { whileAlive } from "../session.js";
import { state } from "../state.js";

/** Excel takes a file for UTF-8 only if it starts with this. */
const BYTE_ORDER_MARK = "\ufeff";

/** @param {string} sql @param {AbortSignal} signal */
export async function exportCsv(sql, signal) {
  const { columns, rows, isCutShort } = await query(sql, signal);
  if (isCutShort) {
    throw new Error(
      `The result is too large for CSV, which stops at ${counted(rows.length, "row")}. Add a LIMIT, or export NDJSON.`,
    );
  }
  const header = columns.map(({ name }) => csvText(name));
  const records = rows.map((row) =>
    row.map((cell, at) =>
      cell === null ? "" : columns[at]?.kind === "number" && /\d$/.test(cell) ? cell : csvText(cell),
    ),
  );
  save(
    "result.csv",
    new Blob([BYTE_ORDER_MARK, ...[header, ...records].map((record) => `${record.join(",")}\r\n`)], {
      type: "text/csv",
    }),
  );
}

/** A spreadsheet would run text that starts like a formula, and an apostrophe keeps it text. @param {string} text */
function csvText(text) {
  return `"${text.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
}

/** The server's own writer keeps arrays, maps and 64-bit numbers as JSON. @param {string} sql @param {AbortSignal} signal */
export async function exportNdjson(sql, signal) {
  const parameters = new URLSearchParams({
    database: state().db || "default",
    default_format: "JSONEachRow",
    // A zone's own clock reads the same twice as summer time ends.
    date_time_output_format: "iso",
    readonly: "1",
    wait_end_of_query: "1",
  });
  save("result.ndjson", await (await post(`/?${parameters}`, sql, signal)).blob().finally(whileAlive));
}

/** @param {string} name @param {Blob} content */
function save(name, content) {
  const href = URL.createObjectURL(content);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
