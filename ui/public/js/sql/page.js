// The SQL tab: runs the statement that the URL holds.

import { Latest, describe, query } from "../api.js";
import { byId, fill, make, onSubmit, setBusy, tabs } from "../dom.js";
import { counted, formatWork } from "../format.js";
import { GranulesView } from "../granules/view.js";
import { failure, messageOf, notice } from "../notices.js";
import { quoteName } from "../quote.js";
import { differ, go, state } from "../state.js";
import { loadTables } from "../tables.js";
import { exportCsv, exportNdjson } from "./export.js";
import { appendChart } from "./series.js";
import { appendTable } from "./table.js";

const MAX_SHOWN_ROWS = 10_000;

const page = byId("sql");
const editor = byId("editor", HTMLFormElement);
const statement = byId("statement", HTMLTextAreaElement);
const holder = byId("sql-view");
const markView = tabs("sql-views", (view) => go({ view }));
const exports = /** @type {const} */ ([
  [byId("export-csv", HTMLButtonElement), exportCsv],
  [byId("export-ndjson", HTMLButtonElement), exportNdjson],
]);
const runs = new Latest();

/** @type {import("../state.js").State | undefined} */
let shown;
/** @type {Answer | undefined} */
let answer;
/** Until the URL holds another, what has been typed since stays in the editor. */
let loadedSql = "";

/** @param {boolean} isForced */
export function show(isForced) {
  const [before, now] = [shown, state()];
  shown = now;
  page.hidden = false;
  markView(now.view === "granules" ? now.view : "");
  if (now.sql !== loadedSql) statement.value = loadedSql = now.sql;
  if (isForced || differ(before, now, "sql", "db", "table", "off")) run(now.sql);
  else redraw();
}

export function hide() {
  page.hidden = true;
  runs.cancel();
  shown = undefined;
}

export function redraw() {
  if (!answer) return;
  if (state().view === "granules") return void new GranulesView(holder, answer, { withJoins: true });
  fill(holder);
  appendChart(holder, answer);
  appendTable(holder, answer);
}

/** @param {boolean} isBusy */
function showBusy(isBusy) {
  setBusy(page, isBusy);
  byId("cancel").hidden = !isBusy;
  for (const [button] of exports) button.disabled = isBusy || !answer;
}

/** @param {string} sql */
async function run(sql) {
  const signal = runs.start();
  answer = undefined;
  byId("sql-work").textContent = byId("export-failure").textContent = "";
  showBusy(true);
  try {
    await loadTables(signal);
    shown = state();
    if (sql.trim()) {
      answer = await query(sql, signal, { maxRows: MAX_SHOWN_ROWS, withGranules: true });
      byId("sql-work").textContent =
        `${answer.isCutShort ? "The first " : ""}${counted(answer.rows.length, "row")}. ${formatWork(answer)}${state().off.length > 0 ? ", with switches off" : ""}`;
      redraw();
    } else {
      fill(
        holder,
        notice(
          "Ask anything in SQL",
          make("p", {}, "A result that starts with a time and has numbers is also drawn as a chart."),
        ),
      );
      const example = await exampleQuery(signal);
      statement.value ||= example;
    }
  } catch (error) {
    if (signal.aborted) return;
    fill(holder, failure(error));
  }
  showBusy(false);
}

/** @param {AbortSignal} signal */
async function exampleQuery(signal) {
  const { db, table } = state();
  if (!table) return "SELECT version()";
  const { time, level } = await describe(db, table, "", signal);
  if (time === null) return `SELECT * FROM ${quoteName(table)} LIMIT 100`;
  const [slot, keys] = [`toStartOfHour(${quoteName(time)})`, level === null ? "1" : "1, 2"];
  return `SELECT ${slot}, ${level === null ? "" : `${quoteName(level)}, `}count()\nFROM ${quoteName(table)}\nGROUP BY ${keys}\nORDER BY ${keys}`;
}

onSubmit(editor, () => go({ sql: statement.value }, true));
statement.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
};

byId("cancel").onclick = () => {
  runs.cancel();
  if (!answer) fill(holder, notice("The query was cancelled"));
  showBusy(false);
};

for (const [button, save] of exports) {
  button.onclick = async () => {
    const signal = runs.start();
    byId("export-failure").textContent = "";
    showBusy(true);
    await save(state().sql, signal).catch(
      (error) => signal.aborted || (byId("export-failure").textContent = messageOf(error)),
    );
    if (!signal.aborted) showBusy(false);
  };
}
