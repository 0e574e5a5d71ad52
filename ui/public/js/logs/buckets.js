// Counts a search's rows by time and level.

import { query } from "../api.js";
import { quoteName } from "../quote.js";
import { DAY, HOUR, MINUTE, SECOND, zoneOffset } from "../time.js";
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

/**
 * @typedef {object} Buckets
 * @property {{ from: number, to: number }[]} spans
 * @property {number} step The length of a span, unless the clocks change within it.
 * @property {Series[]} series
 * @property {number} total
 */

/**
 * @param {import("./search.js").Search} search
 * @returns {Promise<Buckets>}
 */
export async function countBuckets(search) {
  const { range, table, time } = search;

  const shortest = Math.max((range.to - range.from) / MAX_BUCKETS, search.tick > 1 ? SECOND : 1);
  const step = STEPS.find((step) => step >= shortest) ?? Math.ceil(shortest / DAY) * DAY;
  const spans = spansOver(range, step);
  const { sql: start, read } = startOfSpan(time, spans, step);

  // With no aliases, since one would hide a column of its name.
  const level = table.level === null ? "" : quoteName(table.level);
  const keys = [time && "1", level && "2"].filter(Boolean).join(", ");
  const sql = `SELECT ${time ? start : "NULL"}, ${level || "NULL"}, count() ${search.matches}${keys && `\nGROUP BY ${keys}`}`;
  const { rows } = await query(sql, search.signal);

  /** @type {Series[]} */
  const series = LEVELS.map((level) => ({ level, spellings: new Set(), counts: spans.map(() => 0), total: 0 }));
  for (const [start, spelling = null, count] of rows) {
    const own = series[LEVELS.indexOf(levelOf(table, spelling))];
    if (!own) continue;
    own.spellings.add(spelling);
    own.total += Number(count);
    const at = start ? spanAt(spans, read(start)) : -1;
    if (at >= 0) own.counts[at] = (own.counts[at] ?? 0) + Number(count);
  }
  const total = series.reduce((sum, { total }) => sum + total, 0);
  return { spans, step, series: series.filter(({ total }) => total > 0), total };
}

/** @param {Buckets["spans"]} spans @param {number} instant */
export function spanAt(spans, instant) {
  return spans.findIndex(({ from, to }) => from <= instant && instant < to);
}

/** Each starts at a round time in the page's zone, as a day does at midnight. @param {import("./range.js").Range} range @param {number} step */
function spansOver(range, step) {
  /** @param {number} instant */
  const sinceRound = (instant) => (((instant + zoneOffset(instant)) % step) + step) % step;
  const spans = [];
  for (let from = range.from - 2 * step, to; from < range.to; from = to) {
    to = from + step - sinceRound(from);
    // If the clocks have changed on the way, the round time is earlier or later by as much, unless they skipped it.
    const moved = to + zoneOffset(from) - zoneOffset(to);
    if (sinceRound(to) !== 0 && sinceRound(moved) === 0 && moved > from) to = moved;
    if (to > range.from) spans.push({ from, to });
  }
  return spans;
}

/**
 * The SQL for the start of a row's span, and how to read its value. Both forms keep the order of times, so the server
 * counts most granules without reading their times. It could not do that for `toStartOfInterval` with a zone.
 * @param {string} time @param {Buckets["spans"]} spans @param {number} step
 */
function startOfSpan(time, spans, step) {
  if (spans.every(({ from, to }) => from % step === 0 && to - from === step)) {
    const interval = step < SECOND ? `${step} MILLISECOND` : `${step / SECOND} SECOND`;
    return { sql: `toStartOfInterval(${time}, INTERVAL ${interval})`, read: Date.parse };
  }
  const starts = `[${spans.map(({ from }) => from)}]::Array(Int64)`;
  return { sql: `roundDown(toUnixTimestamp64Milli(toDateTime64(${time}, 3)), ${starts})`, read: Number };
}
