// What could follow the text that is being typed: a field's name, or one of its values.

import { findColumns, sleep } from "../api.js";
import { formatCount, printable } from "../format.js";
import { quoteText, where } from "../quote.js";
import { unescape } from "./choices.js";
import { findKeys, findRecentKeys, keyColumn, knownKeys, withKeys } from "./keys.js";
import { fieldName, phrase, valueOf } from "./terms.js";
import { countValues } from "./values.js";

/** `text` replaces the last `replaces` characters. @typedef {{ label: string, hint: string, text: string, replaces: number }} Completion */

const MAX_COMPLETIONS = 8;
const PAUSE_MILLISECONDS = 60;
/** Most words that are typed are no key, which takes a scan to find out. */
const SCAN_PAUSE_MILLISECONDS = 250;

/** Whole terms, and then the one being typed: a name, and perhaps a colon and the start of a value. */
const TYPING =
  /^(?:\\.|"(?:\\.|[^"\\])*"|[^"\\])*?(?<=^|[\s(])[+-]?((?:\\.|[^\s():"\\])*)(?::("(?:\\.|[^"\\])*|[^\s()"]*))?$/;

/**
 * @param {import("./search.js").Search} search Gives the table, and the range in which to look for values.
 * @param {string} typed The text before the caret.
 * @param {AbortSignal} signal
 * @returns {Promise<Completion[]>}
 */
export async function completions(search, typed, signal) {
  const [, name, value] = TYPING.exec(typed) ?? [];
  if (name === undefined) return [];
  const wanted = unescape(name).toLowerCase();
  const { hasMoreColumns, hasKeys } = search.table;
  if (hasMoreColumns) await sleep(PAUSE_MILLISECONDS, signal);
  const columns = await findColumns(search.table, wanted, signal);
  if (value === undefined) {
    /** @param {Column} column */
    const hasStart = (column) =>
      column.name
        .toLowerCase()
        .split(/(?<=[._])/)
        .some((_, at, words) => words.slice(at).join("").startsWith(wanted));
    let fields = withKeys(columns, knownKeys()).filter(hasStart);
    if (fields.length === 0 && hasKeys) {
      await sleep(SCAN_PAUSE_MILLISECONDS, signal);
      const find = /[._]/.test(wanted) ? findKeys : findRecentKeys;
      fields = (await find(search, wanted, signal)).filter(hasStart);
    }
    return fields.slice(0, MAX_COMPLETIONS).map((column) => ({
      label: `${printable(column.name)}:`,
      hint: column.kind === "other" ? "" : column.kind,
      text: `${fieldName(column.name)}:`,
      replaces: name.length,
    }));
  }

  const column =
    columns.find((column) => column.name === unescape(name)) ??
    columns.find((column) => column.name.toLowerCase() === wanted) ??
    (wanted === "level" ? search.column(search.table.level) : undefined) ??
    (hasKeys ? keyColumn(unescape(name)) : undefined);
  if (!column || column.isMessage || ["time", "nested"].includes(column.kind) || /^[<>[{/=]/.test(value)) return [];
  await sleep(PAUSE_MILLISECONDS, signal);
  const prefix = unescape(value.replace(/^"/, ""));
  const starts = prefix && `search(${quoteText(`${fieldName(column.name)}:${phrase(prefix)}*`)})`;
  const counts = await countValues(column.name, search.from + where(search.inRange, starts), MAX_COMPLETIONS, signal);
  // A row may have other values too, in another map.
  const values = counts.filter(([found]) => found && found.toLowerCase().startsWith(prefix.toLowerCase()));
  return values.slice(0, MAX_COMPLETIONS).map(([found, count]) => ({
    label: printable(found, 200),
    hint: formatCount(count),
    text: `${valueOf(column, found)} `,
    replaces: value.length,
  }));
}
