// Saved searches as the server has them, and how one relates to the page's state.

import { change, query } from "../api.js";
import { quoteName, quoteText } from "../quote.js";
import { state } from "../state.js";
import { isoTime, parseTime } from "../time.js";

/**
 * @typedef {object} Draft
 * @property {string} name
 * @property {string} database
 * @property {string} table
 * @property {string} rowFilter That of the team which shares it. Empty stands for the user's own.
 * @property {string} search
 * @property {string} parameters As in a link.
 */
/** @typedef {Draft & { owner: string, time: string, canChange: boolean, hasTable: boolean }} Saved */

/** Besides the columns. Nothing else is taken from a saved search, so that opening one cannot run its author's SQL. */
const KEPT = /** @type {const} */ (["range", "from", "to", "view", "why"]);

/** @param {AbortSignal} signal @returns {Promise<Saved[]>} */
export async function listSearches(signal) {
  const sql =
    "SELECT name, database, table, row_filter, search, parameters, owner, modification_time, can_change, " +
    "(database, table) IN (SELECT database, name FROM system.tables) FROM system.saved_searches";
  const { rows } = await query(sql, signal, { database: "" });
  return rows.map((row) => {
    const [name = "", database = "", table = "", rowFilter = "", search = "", parameters = "", ...rest] =
      row.map(String);
    const [owner = "", time = "", canChange, hasTable] = rest;
    const draft = { name, database, table, rowFilter, search, parameters };
    return { ...draft, owner, time, canChange: canChange === "1", hasTable: hasTable === "1" };
  });
}

/** What the page shows now. @param {string} name @returns {Draft} */
export function presentSearch(name, rowFilter = "") {
  const now = state();
  // A link may hold a time with no zone, which a teammate elsewhere would read as another instant.
  const zoned = (/** @type {string} */ time) => time && isoTime(parseTime(time));
  [now.from, now.to] = [zoned(now.from), zoned(now.to)];
  now.why = now.view === "why" ? now.why.split("/").map(zoned).join("/") : "";
  const pairs = [...KEPT.map((key) => [key, now[key]]), ...now.col.map((column) => ["col", column])];
  const parameters = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return { name, database: now.db || "default", table: now.table, rowFilter, search: now.q, parameters };
}

/** The state that shows a search. @param {Draft} draft */
export function stateOf({ database, table, search, parameters }) {
  const given = new URLSearchParams(parameters);
  const kept = Object.fromEntries(KEPT.map((key) => [key, given.get(key) ?? ""]));
  return {
    .../** @type {Record<(typeof KEPT)[number], string>} */ (kept),
    db: database === "default" ? "" : database,
    table,
    q: search,
    col: given.getAll("col"),
    live: "",
    context: "",
  };
}

/** @param {Draft} draft */
export function isOnPresentTable({ database, table }) {
  return database === (state().db || "default") && table === state().table;
}

/** @param {Draft} draft */
function identity({ name, database, table, rowFilter }) {
  const team = rowFilter && ` FOR ROWS ${quoteText(rowFilter)}`;
  return `${quoteName(name)} ON ${quoteName(database)}.${quoteName(table)}${team}`;
}

/** @param {Draft} draft */
export function saveSearch(draft, replaces = false) {
  const content = `AS ${quoteText(draft.search)} WITH ${quoteText(draft.parameters)}`;
  return change(`CREATE ${replaces ? "OR REPLACE " : ""}SEARCH ${identity(draft)} ${content}`, "");
}

/** @param {Draft} draft */
export function dropSearch(draft) {
  return change(`DROP SEARCH IF EXISTS ${identity(draft)}`, "");
}
