// Fields that are no columns: the keys of a map, the paths of a JSON column, and the keys in `_extra`.

import { ask } from "../api.js";
import { where } from "../quote.js";
import { state, tableKey } from "../state.js";

/** @typedef {import("./search.js").Search} Search */

const RECENT_ROWS = 100_000;

/** The keys that have been seen in the URL's table. */
let known = { table: "", names: /** @type {Set<string>} */ (new Set()) };
/** For each search, the words that no recent key has. @type {WeakMap<Search, string[]>} */
const barren = new WeakMap();

/** A key has no type of its own. @param {string} name @returns {Column} */
export function keyColumn(name) {
  return { name, type: "", kind: "text" };
}

function knownNames() {
  const table = tableKey();
  if (known.table !== table) known = { table, names: new Set() };
  return known.names;
}

export function knownKeys() {
  return [...knownNames()].map(keyColumn);
}

/** Each name once. @param {Column[]} columns @param {Column[]} keys */
export function withKeys(columns, keys) {
  const names = new Set();
  return [...columns, ...keys].filter(({ name }) => !names.has(name) && names.add(name));
}

/** @param {Search} search @param {string} rows @param {string} piece @param {AbortSignal} signal */
async function askForKeys(search, rows, piece, signal) {
  if (!search.table.hasKeys) return [];
  const [{ db: database, table }, names] = [state(), knownNames()];
  /** @type {[string, string][]} */
  const answer = await ask("/ui/api/keys", { database, table, rows, order: search.order("DESC"), piece }, signal);
  for (const [name] of answer) names.add(name);
  return answer.map(([name]) => keyColumn(name));
}

/** The keys of a search's newest rows. @param {Search} search */
export function sampleKeys(search) {
  return askForKeys(search, search.matches, "", search.signal);
}

/** The keys of the table's newest rows, and any others that have been seen. @param {Search} search @param {AbortSignal} signal */
export async function tableKeys(search, signal) {
  await askForKeys(search, search.from, "", signal);
  return knownKeys();
}

/**
 * The keys with this piece in their name, however few rows of the time range have them.
 * @param {Search} search @param {string} piece @param {AbortSignal} signal
 */
export async function findKeys(search, piece, signal) {
  return piece ? askForKeys(search, search.from + where(search.inRange), piece, signal) : [];
}

/**
 * As `findKeys`, for a word that is more likely one of a message. It looks only at the latest arrivals.
 * @param {Search} search @param {string} word @param {AbortSignal} signal
 */
export async function findRecentKeys(search, word, signal) {
  const [lacked, wanted] = [barren.get(search) ?? [], word.toLowerCase()];
  if (!word || lacked.some((other) => wanted.includes(other))) return [];
  const first = Math.max(0, Number(search.table.arrived) - RECENT_ROWS);
  const keys = await askForKeys(search, search.from + where(`_seq >= ${first}`), word, signal);
  if (keys.length === 0) barren.set(search, [...lacked, wanted]);
  return keys;
}

/** A line's values by name. A map's entry has two names: `map.key`, and `key` unless that is taken. @param {LineField[]} fields */
export function cellsOf(fields) {
  const cells = new Map(fields.map(({ name, text }) => [name, text]));
  const own = new Set(cells.keys());
  for (const { name: map, entries = [] } of fields) {
    for (const { name, text } of entries) {
      for (const alias of [`${map}.${name}`, name]) if (!own.has(alias) && !cells.get(alias)) cells.set(alias, text);
    }
  }
  return cells;
}

/** Whether its values are maps or objects, whose keys are fields. @param {Column} column */
export function holdsKeys({ type }) {
  return /^(JSON|Map\((LowCardinality\()?String)/.test(type);
}

/**
 * A line's fields, with each map's entries in its place. An entry goes by its own name, unless a search would take
 * that for something else. An empty MATERIALIZED column is left out, as it stands for a key that the row lacks.
 * @param {Description} table @param {LineField[]} fields
 * @returns {{ column: Column, fullName: string, value: string, isSource: boolean }[]}
 */
export function spread({ columns, level }, fields) {
  const taken = new Set([...columns, ...fields].map(({ name }) => name.toLowerCase()));
  if (level !== null) taken.add("level");
  const seen = new Set();
  const repeated = new Set(
    fields
      .flatMap(({ entries = [] }) => entries.map(({ name }) => name))
      .filter((name) => seen.has(name) || !seen.add(name)),
  );
  return fields.flatMap(({ name, text, kind, entries = [], isSource }) => {
    const column = columns.find((column) => column.name === name) ?? { name, type: "", kind };
    if (column.isComputed && !text) return [];
    if (entries.length === 0 && !(holdsKeys(column) && text === "{}")) {
      return { column, fullName: name, value: text, isSource: Boolean(isSource) };
    }
    return entries.map((entry) => {
      const fullName = `${name}.${entry.name}`;
      const isPlain = !taken.has(entry.name.toLowerCase()) && !repeated.has(entry.name);
      const column = { name: isPlain && entry.name ? entry.name : fullName, type: "", kind: entry.kind };
      return { column, fullName, value: entry.text, isSource: Boolean(entry.isSource) };
    });
  });
}
