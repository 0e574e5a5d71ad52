// The commonest values of a field, wherever the table keeps it.

import { ask } from "../api.js";
import { state } from "../state.js";

/**
 * At least `limit` values, if there are that many, each with its rows. NULL and empty text count as one, as they do in a search.
 * @param {string} field @param {string} rows FROM and WHERE. @param {number} limit @param {AbortSignal} signal
 */
export async function countValues(field, rows, limit, signal) {
  const { db: database, table } = state();
  /** @type {Cell[][]} */
  const answer = await ask("/ui/api/values", { database, table, rows, field, limit }, signal);
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const [value, count] of answer) counts.set(value ?? "", (counts.get(value ?? "") ?? 0) + Number(count));
  return [...counts].sort(([, a], [, b]) => b - a);
}
