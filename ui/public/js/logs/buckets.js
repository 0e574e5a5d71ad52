// Counts a search's rows by time and level.

import { query } from "../api.js";
import { quoteName } from "../quote.js";
import { DAY, HOUR, MINUTE, SECOND } from "../time.js";
import { LEVELS, levelOf } from "./levels.js";

const MAX_BUCKETS = 130;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 90, 365, 1825].map((count) => count * DAY),
].sort((a, b) => a - b);

/**
 * @typedef {object} Series
 * @property {import("./levels.js").Level} level
 * @property {Set<Cell>} spellings
 * @property {number[]} counts For each bucket.
 * @property {number} total With the rows that have no time.
 */

/** @typedef {{ starts: number[], step: number, series: Series[], total: number }} Buckets */

/**
 * @param {import("./search.js").Search} search
 * @returns {Promise<Buckets>}
 */
export async function countBuckets(search) {
  const { range, table, time } = search;

  const shortest = Math.max((range.to - range.from) / MAX_BUCKETS, search.tick > 1 ? SECOND : 1);
  const step = STEPS.find((step) => step >= shortest) ?? Math.ceil(shortest / DAY) * DAY;
  const first = Math.floor(range.from / step) * step;
  const starts = Array.from({ length: Math.ceil((range.to - first) / step) }, (_, at) => first + at * step);

  // With no aliases, since one would hide a column of its name.
  const interval = step < SECOND ? `${step} MILLISECOND` : `${step / SECOND} SECOND`;
  const bucket = time ? `toStartOfInterval(${time}, INTERVAL ${interval})` : "";
  const level = table.level === null ? "" : quoteName(table.level);
  const keys = [bucket, level].filter(Boolean).join(", ");
  const sql = `SELECT ${bucket || "NULL"}, ${level || "NULL"}, count() ${search.matches}${keys && `\nGROUP BY ${keys}`}`;
  const { rows } = await query(sql, search.signal);

  /** @type {Series[]} */
  const series = LEVELS.map((level) => ({ level, spellings: new Set(), counts: starts.map(() => 0), total: 0 }));
  for (const [start, spelling = null, count] of rows) {
    const own = series[LEVELS.indexOf(levelOf(table, spelling))];
    if (!own) continue;
    own.spellings.add(spelling);
    own.total += Number(count);
    const at = Math.floor((Date.parse(start ?? "") - first) / step);
    if (at in own.counts) own.counts[at] = (own.counts[at] ?? 0) + Number(count);
  }
  const total = series.reduce((sum, { total }) => sum + total, 0);
  return { starts, step, series: series.filter(({ total }) => total > 0), total };
}
