// What the system tables say of the alerts that the user may see.

import { query } from "../api.js";
import { quoteText, where } from "../quote.js";

export const MAX_EVENTS = 200;

/**
 * @typedef {{ owner: string, name: string }} AlertName
 * @typedef {AlertName & Record<"state" | "error" | "database" | "query", string>
 *   & Record<"firing" | "pending" | "everySeconds" | "forSeconds", number>} Alert
 * @typedef {[name: string, value: string][]} Pairs
 */

/**
 * A row of an alert's result, as it is now or as the history has it.
 * @typedef {AlertName & { time: string, state: string, labels: Pairs, annotations: Pairs }} Entry
 */

/** Those that need attention come first. @param {AbortSignal} signal @returns {Promise<Alert[]>} */
export async function loadAlerts(signal) {
  const sql =
    "SELECT owner, name, state, error, database, query, firing, pending, every_seconds, for_seconds " +
    "FROM system.alerts ORDER BY state = 'ok', state = 'pending', name, owner";
  return (await rowsOf(sql, signal)).map((row) => {
    const [owner = "", name = "", state = "", error = "", database = "", query = ""] = row;
    const [firing = 0, pending = 0, everySeconds = 0, forSeconds = 0] = row.slice(6).map(Number);
    return { owner, name, state, error, database, query, firing, pending, everySeconds, forSeconds };
  });
}

/** @param {AlertName} alert @param {AbortSignal} signal */
export function loadActive(alert, signal) {
  return loadEntries("since, state", `active_alerts${where(isOf(alert))} ORDER BY since DESC`, signal);
}

/** The newest first. @param {AlertName | undefined} alert All of them, if absent. @param {AbortSignal} signal */
export function loadHistory(alert, signal) {
  const source = `alert_history${where(alert ? isOf(alert) : false)} ORDER BY ts DESC LIMIT ${MAX_EVENTS}`;
  return loadEntries("ts, event", source, signal);
}

/** @param {AlertName} alert */
function isOf({ owner, name }) {
  return `owner = ${quoteText(owner)} AND name = ${quoteText(name)}`;
}

/** @param {string} timeAndState @param {string} source @param {AbortSignal} signal @returns {Promise<Entry[]>} */
async function loadEntries(timeAndState, source, signal) {
  const sql = `SELECT ${timeAndState}, owner, name, toJSONString(labels), toJSONString(annotations) FROM system.${source}`;
  return (await rowsOf(sql, signal)).map(([time = "", state = "", owner = "", name = "", ...maps]) => {
    const [labels = [], annotations = []] = maps.map((map) => Object.entries(JSON.parse(map)));
    return { time, state, owner, name, labels, annotations };
  });
}

/** @param {string} sql @param {AbortSignal} signal */
async function rowsOf(sql, signal) {
  return (await query(sql, signal, { database: "" })).rows.map((row) => row.map(String));
}
