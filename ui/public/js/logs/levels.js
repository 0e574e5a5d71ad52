// The many spellings of a level, sorted into a few colours.

/** From the worst, which lies at the foot of each bar where it is easiest to compare. */
export const LEVELS = /** @type {const} */ (["error", "warn", "info", "debug", "other"]);

/** @typedef {(typeof LEVELS)[number]} Level */

/** @type {[Level, RegExp][]} */
const SPELLINGS = [
  ["error", /^(err|fatal|crit|emerg|alert|d?panic|severe|[ef]$|ftl)/i],
  ["warn", /^(warn|wrn|w$)/i],
  ["info", /^(inf|notice|i$)/i],
  ["debug", /^(debug|dbg|trace|trc|verbose|fine|[dv]$)/i],
];

/** @param {Cell | undefined} cell @returns {Level} */
export function levelOf(cell) {
  const text = cell?.trim() ?? "";
  if (!/^\d+$/.test(text)) return SPELLINGS.find(([, spelling]) => spelling.test(text))?.[0] ?? "other";
  // Syslog counts down from 7 as things get worse. Pino and Bunyan count up from 10.
  const number = Number(text);
  if (number <= 7) return number <= 3 ? "error" : number === 4 ? "warn" : number === 7 ? "debug" : "info";
  return number >= 50 ? "error" : number >= 40 ? "warn" : number >= 30 ? "info" : "debug";
}
