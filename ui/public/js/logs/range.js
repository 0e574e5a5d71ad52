// The span of time that a search covers.

import { HOUR, formatSpan, parseDuration, parseTime } from "../time.js";

export const ALL_TIME = "all";

/**
 * @typedef {object} Range
 * @property {number} from
 * @property {number} to The first instant that is left out.
 * @property {boolean} isAll Then rows with no time are included too.
 * @property {string} [name] Absent for a fixed span.
 */

/**
 * @param {import("../state.js").State} state
 * @param {Description} table
 * @returns {Range}
 */
export function resolveRange({ range, from, to }, { time, now, extent, latest }) {
  const [oldest, end] = extent ? [Date.parse(extent[0]), Date.parse(extent[1]) + 1] : [now - HOUR, now];
  if (!time || range === ALL_TIME) return { from: oldest, to: end, isAll: true, name: "All time" };
  if (from || to) {
    const span = { from: from ? parseTime(from) : oldest, to: to ? parseTime(to) : Math.max(now, end), isAll: false };
    if (span.from >= span.to) throw new Error("The time range must end after it starts");
    return span;
  }
  const latestEnd = latest ? Date.parse(latest) + 1 : undefined;
  if (!range && extent && (latestEnd ?? -Infinity) <= now - HOUR) {
    const to = latestEnd ?? end;
    return { from: Math.max(oldest, to - HOUR), to, isAll: false, name: "Newest hour" };
  }
  const { length, words } = parseDuration(range || "1h");
  // A sender's clock may be ahead of the server's.
  return { from: now - length, to: Math.max(now, latestEnd ?? now), isAll: false, name: `Last ${words}` };
}

/** @param {Range} range */
export function rangeLabel({ name, from, to }) {
  return name ?? formatSpan(from, to);
}
