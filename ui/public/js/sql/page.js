// The SQL tab. It shows the result of the query that the URL holds, and each of its controls acts on the editor's.

import { Latest, ask, describe } from "../api.js";
import { byId, fill, make, onSubmit, setBusy, tabs } from "../dom.js";
import { counted, formatCount, formatWork } from "../format.js";
import { GranulesView } from "../granules/view.js";
import { failure, messageOf, notice } from "../notices.js";
import { quoteName } from "../quote.js";
import { differ, go, state } from "../state.js";
import { loadTables } from "../tables.js";
import { draftOf, keepDraft } from "./draft.js";
import { exportCsv, exportNdjson } from "./export.js";
import { appendChart } from "./series.js";
import { appendTable } from "./table.js";

const MAX_SHOWN_ROWS = 10_000;
/** Firefox takes no URL of more than a mebibyte, and Chromium none of more than two. */
const MAX_ENCODED_LENGTH = 1_000_000;

const page = byId("sql");
const editor = byId("editor", HTMLFormElement);
const statement = byId("statement", HTMLTextAreaElement);
const cancel = byId("cancel");
const refusal = byId("export-failure");
const editedNote = make("span", { id: "edited" });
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
/** The latest run, which gives whether it had an answer. */
let running = Promise.resolve(false);
let hasFailed = false;
/** Until the URL holds another, what has been typed since stays in the editor. @type {string | undefined} */
let loadedSql;

/** @param {boolean} isForced */
export function show(isForced) {
  const [before, now] = [shown, state()];
  const draft = draftOf(now.sql);
  shown = now;
  page.hidden = false;
  markView(now.view === "granules" ? now.view : "");
  if (now.sql !== loadedSql) statement.value = draft.typed ?? now.sql;
  loadedSql = now.sql;
  if (!isForced && !differ(before, now, "sql", "db", "table", "off")) redraw();
  else running = run(now.sql, draft.isCancelled);
}

export function hide() {
  page.hidden = cancel.hidden = true;
  runs.cancel();
  shown = undefined;
}

export function redraw() {
  if (!answer) return;
  if (state().view === "granules") return void new GranulesView(holder, answer, { withJoins: true, apply: submit });
  fill(holder);
  appendChart(holder, answer);
  appendTable(holder, answer);
}

/** An editor gives its line ends as `\n`, whatever a link had. */
function isEdited() {
  return statement.value !== state().sql.replace(/\r\n?/g, "\n");
}

/** Runs the editor's text. Gives whether it started. @param {Partial<import("../state.js").State>} change */
function submit(change = {}) {
  const sql = statement.value;
  if (new URLSearchParams({ sql }).toString().length > MAX_ENCODED_LENGTH) {
    refusal.textContent = `This query is too long for the page's URL, which holds ${formatCount(MAX_ENCODED_LENGTH)} characters once encoded. Run it in \`grainlog client\`.`;
    return false;
  }
  keepDraft(sql, { typed: null, isCancelled: false });
  go({ ...change, sql }, true);
  return true;
}

/** @param {boolean} isBusy */
function showBusy(isBusy) {
  setBusy(page, isBusy);
  if (!isBusy && document.activeElement === cancel) editor.querySelector("button")?.focus();
  cancel.hidden = !isBusy;
  showEdits();
}

function showEdits() {
  editedNote.textContent = state().sql && isEdited() ? "Edited, not run" : "";
  for (const [button] of exports) button.disabled = !statement.value.trim() || (hasFailed && !isEdited());
}

function showCancelled() {
  fill(holder, notice("The query was cancelled"));
}

/** @param {string} sql @param {boolean} isCancelled Then only the user may start it again. */
async function run(sql, isCancelled) {
  const signal = runs.start();
  [answer, hasFailed] = [undefined, false];
  byId("sql-work").textContent = refusal.textContent = "";
  showBusy(true);
  try {
    await loadTables(signal);
    shown = state();
    if (!sql.trim()) await showExample(signal);
    else if (isCancelled) showCancelled();
    else await showResult(sql, signal);
  } catch (error) {
    if (signal.aborted) return false;
    hasFailed = true;
    fill(
      holder,
      failure(error, () => submit()),
    );
  }
  showBusy(false);
  return answer !== undefined;
}

/** @param {string} sql @param {AbortSignal} signal */
async function showResult(sql, signal) {
  const { db: database, off: switchedOff } = state();
  const question = { sql, database, switchedOff, maxRows: MAX_SHOWN_ROWS, withGranules: true, withSeverities: true };
  answer = /** @type {Answer} */ (await ask("/ui/api/query", question, signal));
  const rows = `${answer.isCutShort ? "The first " : ""}${counted(answer.rows.length, "row")}`;
  byId("sql-work").textContent = `${rows}. ${formatWork(answer)}${switchedOff.length > 0 ? ", with switches off" : ""}`;
  redraw();
}

/** @param {AbortSignal} signal */
async function showExample(signal) {
  const hint = make("p", {}, "A result of numbers by time is also drawn as a chart.");
  fill(holder, notice("Ask anything in SQL", hint));
  const example = await exampleQuery(signal);
  statement.value ||= example;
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

byId("sql-work").before(editedNote);
onSubmit(editor, submit);
statement.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
};
statement.oninput = () => {
  const isKept = keepDraft(state().sql, { typed: isEdited() ? statement.value : null });
  refusal.textContent = isKept ? "" : "This text is too long to be kept over a reload.";
  showEdits();
};

cancel.onclick = () => {
  runs.cancel();
  // With an answer on show, it is an export that stops.
  if (!answer) {
    keepDraft(state().sql, { isCancelled: true });
    showCancelled();
  }
  showBusy(false);
};

for (const [button, save] of exports) {
  button.onclick = async () => {
    // The file holds what the page shows, so a query that has no answer yet is run first.
    const needsRun = isEdited() || draftOf(state().sql).isCancelled;
    if ((needsRun && !submit()) || !(await running)) return;
    const signal = runs.start();
    refusal.textContent = "";
    showBusy(true);
    await save(state().sql, signal).catch((error) => signal.aborted || (refusal.textContent = messageOf(error)));
    if (!signal.aborted) showBusy(false);
  };
}
