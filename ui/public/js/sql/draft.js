// What the SQL tab knows that a link must not carry: SQL that was typed and not run, and whether the query was cancelled.
//
// It is kept in the tab's session storage, which outlasts a reload and which Sign out empties.

import { state } from "../state.js";

const KEY = "sql-draft";

/**
 * @typedef {object} Draft
 * @property {string} sql The URL's query. The rest holds only while that stays.
 * @property {string | null} typed The editor's text, if it is another.
 * @property {boolean} isCancelled
 */

const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
// A link that has just been opened shows its own query, and runs it.
if (arrival?.type === "navigate" && state().sql) sessionStorage.removeItem(KEY);

/** @type {Draft | null} */
let latest = JSON.parse(sessionStorage.getItem(KEY) ?? "null");

/** @param {string} sql @returns {Draft} */
export function draftOf(sql) {
  return latest?.sql === sql ? latest : { sql, typed: null, isCancelled: false };
}

/**
 * Gives whether it will outlast a reload, which it does unless it is too long for the storage.
 * @param {string} sql @param {Partial<Draft>} change
 */
export function keepDraft(sql, change) {
  latest = { ...draftOf(sql), ...change };
  try {
    sessionStorage.setItem(KEY, JSON.stringify(latest));
    return true;
  } catch {
    sessionStorage.removeItem(KEY);
    return false;
  }
}
