// One search, and the SQL of its rows.

import { describe, query } from "../api.js";
import { quoteName, quoteText, where } from "../quote.js";
import { state } from "../state.js";
import { isoTime, zoneName } from "../time.js";
import { cellsOf } from "./keys.js";
import { resolveRange } from "./range.js";

export const PAGE_ROWS = 100;

/**
 * A row, with the keys that it has. `seq` is its number in order of arrival.
 * @typedef {{ seq: string, fields: LineField[], cells: Map<string, string> }} Entry
 */

export class SearchMistake extends Error {
  /** @param {string} query @param {Mistake} mistake @param {Search} unfiltered The same table and range. */
  constructor(query, { mistake, start, end }, unfiltered) {
    super(mistake);
    this.unfiltered = unfiltered;
    const characters = [...query];
    this.pieces = [characters.slice(0, start), characters.slice(start, end), characters.slice(end)].map((piece) =>
      piece.join(""),
    );
  }
}

/**
 * The search that the URL names.
 * @param {AbortSignal} signal
 * @param {Search} [earlier] With this search of the same table, it covers the rows of that moment, and not of now.
 */
export async function prepare(signal, earlier) {
  const current = state();
  const table = await describe(current.db, current.table, current.q, signal);
  if (earlier && BigInt(earlier.table.arrived) <= BigInt(table.arrived)) {
    const { arrived, now, extent, latest } = earlier.table;
    Object.assign(table, { arrived, now, extent, latest });
  }
  if ("mistake" in table.translation) {
    throw new SearchMistake(
      current.q,
      table.translation,
      new Search(current, table, { condition: "true", highlights: [] }, signal),
    );
  }
  return new Search(current, table, table.translation, signal);
}

export class Search {
  #question;

  /**
   * @param {import("../state.js").State} state
   * @param {Description} table
   * @param {Translation} translation
   * @param {AbortSignal} signal Aborts when another search replaces this one.
   */
  constructor(state, table, { condition, highlights }, signal) {
    this.table = table;
    this.signal = signal;
    this.condition = condition;
    this.highlights = highlights;
    this.range = resolveRange(state, table);
    this.from = `FROM ${quoteName(state.table)}`;
    /** SELECT, for an `Entry`. */
    this.select = `SELECT ${table.lineList}, _seq`;
    this.time = table.time === null ? "" : quoteName(table.time);
    const digits = Number(/DateTime64\((\d)/.exec(this.column(table.time)?.type ?? "")?.[1] ?? 0);
    /** The milliseconds from one time that the column can hold to the next, or 1 if it is finer. */
    this.tick = 10 ** Math.max(0, 3 - digits);
    // SQL cuts a time in quotes down to its column's precision, which would move the bound.
    const [from, to] = [this.range.from, this.range.to].map((bound) =>
      isoTime(Math.ceil(bound / this.tick) * this.tick),
    );
    this.inRange = !this.range.isAll && `${this.time} >= '${from}' AND ${this.time} < '${to}'`;
    const bounds = this.range.isAll ? { from: null, to: null } : { from: from ?? null, to: to ?? null };
    const asked = { database: state.db, table: state.table, search: state.q, zone: zoneName() };
    this.#question = { ...asked, ...bounds, arrived: table.arrived };
    /** Keeps out the rows that arrive once the search has begun, so that all its queries see one set of rows. */
    this.hadArrived = `_seq < ${table.arrived}`;
    /** FROM and WHERE, for every row that the search finds. */
    this.matches = this.from + where(condition, this.inRange, this.hadArrived);
  }

  /** The rows of `matches`, for a route that writes its own SQL. An empty `database` is the default one. */
  get question() {
    return this.#question;
  }

  /** @param {string | null} name */
  column(name) {
    return this.table.columns.find((column) => column.name === name);
  }

  /** `_seq` settles ties, so that each row has one place. @param {"ASC" | "DESC"} direction */
  order(direction) {
    return `ORDER BY ${this.time && `${this.time} ${direction}, `}_seq ${direction}`;
  }

  /** The first page, as a person would write it. */
  get sql() {
    const rows = this.from + where(this.condition, this.inRange);
    return `SELECT ${this.table.selectList} ${rows}\nORDER BY ${this.time || "_seq"} DESC LIMIT ${PAGE_ROWS}`;
  }

  /**
   * Each page starts from the last row of the one before, so nothing can shift them.
   * @param {Entry} [last]
   */
  pageSql(last) {
    const rows = last ? `${this.matches} AND ${this.beyond(last, "DESC")}` : this.matches;
    return `${this.select} ${rows}\n${this.order("DESC")} LIMIT ${PAGE_ROWS}`;
  }

  /**
   * The condition for the rows that follow `entry` in this order. Those with no time come last either way.
   * @param {Entry} entry @param {"ASC" | "DESC"} direction
   */
  beyond({ seq, cells }, direction) {
    const sign = direction === "DESC" ? "<" : ">";
    const column = this.column(this.table.time);
    if (!column) return `_seq ${sign} ${seq}`;
    const instant = cells.get(column.name);
    if (!instant) return `${this.time} IS NULL AND _seq ${sign} ${seq}`;
    const timed = `${this.time} ${sign}= ${quoteText(instant)} AND (${this.time} ${sign} ${quoteText(instant)} OR _seq ${sign} ${seq})`;
    return column.type.includes("Nullable") ? `(${timed} OR ${this.time} IS NULL)` : timed;
  }

  /** @param {string} sql Starts with `select`. */
  async entries(sql, signal = this.signal) {
    return entriesOf(await query(sql, signal, { asLines: true }));
  }
}

/**
 * @param {Answer} answer To a query that starts with a search's `select`.
 * @returns {Entry[]}
 */
export function entriesOf({ lines }) {
  return lines.map((line) => {
    const fields = line.slice(0, -1);
    return { seq: String(line.at(-1)?.text), fields, cells: cellsOf(fields) };
  });
}
