// Reads a result as lines over time: which of its columns name a line, and which are its values.

import { parseTime } from "../time.js";

/** Whole numbers under such a name are codes, whose size means nothing. */
const CODE_NAME = /(^|[^a-z])(status|code|level|severity|port|p?id)$|^(status_?code|severity_?number)$/i;

/** @typedef {Column & { at: number }} PlacedColumn */

/**
 * @typedef {object} Line
 * @property {string[]} names Its value in each column that names lines, and its own column's name if need be.
 * @property {Map<number, number>} points By instant. NULL is NaN.
 */

/**
 * A time series starts with a time or is grouped by one, it has numbers, and no line has two values at one time.
 * @param {Answer} answer
 * @returns {{ lines: Line[], instants: number[], namedBy: string[], isGrouped: boolean } | undefined} `instants` has one for each row that
 *   has a time, and `namedBy` the heading of each of a line's names. `isGrouped` says whether the time is a `GROUP BY` key.
 */
export function timeSeriesOf({ columns, rows, groupKeys }) {
  const placed = columns.map((column, at) => ({ ...column, at }));
  const time = placed.find(({ kind, at }) => ["time", "date"].includes(kind) && (at === 0 || groupKeys.includes(at)));
  if (!time) return undefined;
  const [others, isGrouped] = [placed.filter((column) => column !== time), groupKeys.includes(time.at)];
  const timed = rows.filter((row) => row[time.at]);
  const instants = timed.map((row) => (time.kind === "date" ? parseTime : Date.parse)(row[time.at] ?? ""));
  const measures = measuresAmong(others, groupKeys);
  const labels = others.filter((column) => !measures.includes(column));
  const isNamedByMeasure = labels.length === 0 || measures.length > 1;

  /** @type {Map<string, Line>} */
  const lines = new Map();
  for (const [number, row] of timed.entries()) {
    const [instant = NaN, values] = [instants[number], labels.map(({ at }) => row[at] ?? null)];
    const ofRow = JSON.stringify(values);
    for (const { name, at } of measures) {
      let line = lines.get(at + ofRow);
      if (!line) {
        const names = values.map((value) => (value === "" ? "(empty)" : (value ?? "NULL")));
        lines.set(at + ofRow, (line = { names: isNamedByMeasure ? [...names, name] : names, points: new Map() }));
      }
      if (line.points.has(instant)) return undefined;
      line.points.set(instant, Number(row[at] ?? NaN));
    }
  }
  const long = [...lines.values()].filter(({ points }) => points.size > 1).length;
  // Log rows, each with its own text, would make lines of one point. Among groups, one rare value may well do so.
  if (isGrouped ? long === 0 : long * 2 <= lines.size) return undefined;
  const namedBy = [...labels.map(({ name }) => name), ...(isNamedByMeasure ? [""] : [])];
  return { lines: [...lines.values()], instants, namedBy, isGrouped };
}

/**
 * The numbers that are neither codes nor what the rows were grouped by.
 * @param {PlacedColumn[]} columns @param {number[]} groupKeys
 */
function measuresAmong(columns, groupKeys) {
  const numbers = columns.filter(({ kind }) => kind === "number");
  const aggregates = groupKeys.length > 0 ? numbers.filter(({ at }) => !groupKeys.includes(at)) : [];
  if (aggregates.length > 0) return aggregates;
  return numbers.filter(({ name, type }) => !(CODE_NAME.test(name) && type.includes("Int")));
}
