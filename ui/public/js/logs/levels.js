// The colour of a level. The server says which severity each spelling has.

/** From the worst, which lies at the foot of each bar where it is easiest to compare. */
export const LEVELS = /** @type {const} */ (["error", "warn", "info", "debug", "other"]);

/** @typedef {(typeof LEVELS)[number]} Level */

/** By the server's names for severities. @type {Record<string, Level>} */
const COLOURS = {
  fatal: "error",
  error: "error",
  warn: "warn",
  notice: "info",
  info: "info",
  debug: "debug",
  trace: "debug",
};

/** @param {Pick<Description, "severities">} table @param {Cell | undefined} cell @returns {Level} */
export function levelOf({ severities }, cell) {
  const severity = severities.find(([, spellings]) => new RegExp(spellings, "i").test(cell ?? ""));
  return COLOURS[severity?.[0] ?? ""] ?? "other";
}
