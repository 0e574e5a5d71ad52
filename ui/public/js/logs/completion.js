// What could follow the text that is being typed: a field's name, or one of its values.

import { findColumns, query, sleep } from "../api.js";
import { formatCount, printable } from "../format.js";
import { quoteName, quoteText, where } from "../quote.js";
import { fieldName, valueOf } from "./terms.js";

/** `text` replaces the last `replaces` characters. @typedef {{ label: string, hint: string, text: string, replaces: number }} Completion */

const MAX_COMPLETIONS = 8;
const PAUSE_MILLISECONDS = 60;

/** Whole terms, and then the one being typed: a name, and perhaps a colon and the start of a value. */
const TYPING =
  /^(?:\\.|"(?:\\.|[^"\\])*"|[^"\\])*?(?<=^|[\s(])[+-]?((?:\\.|[^\s():"\\])*)(?::("(?:\\.|[^"\\])*|[^\s()"]*))?$/;

/** @param {string} text */
function unescape(text) {
  return text.replace(/\\(.)/g, "$1");
}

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
  const { hasMoreColumns, message } = search.table;
  if (hasMoreColumns) await sleep(PAUSE_MILLISECONDS, signal);
  const columns = await findColumns(search.table, wanted, signal);
  if (value === undefined) {
    const fields = columns.filter((column) =>
      column.name
        .toLowerCase()
        .split(/(?<=[._])/)
        .some((_, at, words) => words.slice(at).join("").startsWith(wanted)),
    );
    return fields.slice(0, MAX_COMPLETIONS).map((column) => ({
      label: `${printable(column.name)}:`,
      hint: column.kind === "other" ? "" : column.kind,
      text: `${fieldName(column.name)}:`,
      replaces: name.length,
    }));
  }

  const column =
    columns.find((column) => column.name === unescape(name)) ??
    columns.find((column) => column.name.toLowerCase() === wanted);
  if (!column || column.name === message || ["time", "nested"].includes(column.kind) || /^[<>[{/]/.test(value))
    return [];
  await sleep(PAUSE_MILLISECONDS, signal);
  const field = quoteName(column.name);
  const prefix = unescape(value.replace(/^"/, "")).replace(/[\\%_]/g, "\\$&");
  const starts = prefix && `${column.kind === "text" ? field : `toString(${field})`} ILIKE ${quoteText(`${prefix}%`)}`;
  const sql = `SELECT ${field}, count() ${search.from}${where(search.inRange, starts)}\nGROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${MAX_COMPLETIONS}`;
  const { rows } = await query(sql, signal);
  return rows.flatMap(([found, count]) =>
    found
      ? {
          label: printable(found, 200),
          hint: formatCount(Number(count)),
          text: `${valueOf(column, found)} `,
          replaces: value.length,
        }
      : [],
  );
}
