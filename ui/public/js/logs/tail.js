// The live tail. It follows rows by their order of arrival, so one that comes late with an old time still shows, once.

import { Unreachable, query, sleep } from "../api.js";
import { messageOf } from "../notices.js";
import { where } from "../quote.js";
import { isPaused, showLiveTrouble } from "./live.js";
import { prepare } from "./search.js";

/** @typedef {import("./search.js").Search} Search @typedef {import("./search.js").Entry} Entry */

/**
 * @typedef {object} Arrivals
 * @property {Search} search The same search, on the table as it is now.
 * @property {Entry[]} entries Newest first.
 * @property {number} skipped How many came before these, and are left out.
 */

const POLL_MILLISECONDS = 400;
const MAX_ROWS_PER_POLL = 500;

/**
 * It outlasts a restart of the server, and goes on from where it was. It returns once `signal` aborts, or once the
 * search must start again, since the table is gone, emptied or another.
 * @param {Search} first
 * @param {Entry | undefined} lastRow Its `lastArrival`, read before its rows were.
 * @param {AbortSignal} signal
 * @param {(arrivals: Arrivals | undefined) => void} show Gets nothing while the tail is paused.
 */
export async function tail(first, lastRow, signal, show) {
  let seen = first;
  while (!signal.aborted) {
    try {
      await sleep(POLL_MILLISECONDS, signal);
      if (isPaused()) {
        show(undefined);
        continue;
      }
      const search = await prepare(signal).catch((error) => {
        if (error instanceof Unreachable) throw error;
      });
      if (!search) return;
      const { arrived } = seen.table;
      const nextLastRow = search.table.arrived === arrived ? lastRow : await lastArrival(search);
      const arrivals = await arrivalsSince(arrived, search);
      // Asked last, so that it vouches for the answers before it.
      if (!(await isSameTable(search, arrived, lastRow))) return;
      if (isPaused()) continue;
      [seen, lastRow] = [search, nextLastRow];
      show(arrivals);
      showLiveTrouble();
    } catch (error) {
      if (!signal.aborted) showLiveTrouble(`The live tail is trying again. ${messageOf(error)}`);
    }
  }
}

/** The last row that is left of the first `arrived`, whatever the search. @param {Search} search */
export async function lastArrival(search, arrived = search.table.arrived) {
  return (
    await search.entries(`${search.select} ${search.from} WHERE _seq < ${arrived} ORDER BY _seq DESC LIMIT 1`)
  )[0];
}

/**
 * A table that is made again numbers its rows from 0, and may pass the old count between two polls. It then has
 * another row under the number of the last one that was seen.
 * @param {Search} search @param {string} arrived @param {Entry | undefined} before
 */
async function isSameTable(search, arrived, before) {
  if (BigInt(search.table.arrived) < BigInt(arrived)) return false;
  const now = await lastArrival(search, arrived);
  if (!before || !now) return false;
  return now.seq !== before.seq || before.fields.every(({ name, text }) => now.cells.get(name) === text);
}

/** @param {string} arrived @param {Search} search @returns {Promise<Arrivals>} */
async function arrivalsSince(arrived, search) {
  if (arrived === search.table.arrived) return { search, entries: [], skipped: 0 };
  const rows = search.from + where(search.condition, `_seq >= ${arrived}`, search.hadArrived);
  const entries = await search.entries(`${search.select} ${rows} ORDER BY _seq DESC LIMIT ${MAX_ROWS_PER_POLL}`);
  if (entries.length < MAX_ROWS_PER_POLL) return { search, entries, skipped: 0 };
  const count = Number((await query(`SELECT count() ${rows}`, search.signal)).rows[0]?.[0]);
  return { search, entries, skipped: count - entries.length };
}
