// The live tail. It follows rows by their order of arrival, so one that comes late with an old time still shows, once.

import { query, sleep } from "../api.js";
import { byId } from "../dom.js";
import { messageOf } from "../notices.js";
import { where } from "../quote.js";
import { go, state } from "../state.js";
import { prepare } from "./search.js";

/** @typedef {import("./search.js").Search} Search */

const POLL_MILLISECONDS = 400;
const MAX_ROWS_PER_POLL = 500;

const live = byId("live");
const pause = byId("pause");
let isPaused = false;

live.onclick = () => go(state().live ? { live: "" } : { live: "1", from: "", to: "", view: "" });
pause.onclick = () => setPaused(!isPaused);

/** @param {boolean} wanted */
function setPaused(wanted) {
  isPaused = wanted;
  pause.textContent = isPaused ? "Resume" : "Pause";
  live.classList.toggle("paused", isPaused);
}

export function showLive() {
  live.ariaPressed = String(Boolean(state().live));
  pause.hidden = !state().live;
  setPaused(false);
}

/**
 * Runs until `signal` aborts. It outlasts a restart of the server, and goes on from where it was.
 * @param {Search} first
 * @param {AbortSignal} signal
 * @param {(search: Search, entries: import("./search.js").Entry[], skipped: number) => void} show
 * @param {(problem: string) => void} report
 */
export async function tail(first, signal, show, report) {
  for (let seen = first.table.arrived; !signal.aborted;) {
    try {
      await sleep(POLL_MILLISECONDS, signal);
      if (isPaused) continue;
      const search = await prepare(signal);
      const arrived = search.from + where(search.condition, `_seq >= ${seen}`, `_seq < ${search.table.arrived}`);
      const newest = `${search.select} ${arrived} ORDER BY _seq DESC LIMIT ${MAX_ROWS_PER_POLL}`;
      const entries = seen === search.table.arrived ? [] : await search.entries(newest);
      const isFull = entries.length === MAX_ROWS_PER_POLL;
      const count = isFull ? Number((await query(`SELECT count() ${arrived}`, signal)).rows[0]?.[0]) : entries.length;
      if (isPaused) continue;
      seen = search.table.arrived;
      show(search, entries, count - entries.length);
      report("");
    } catch (error) {
      if (!signal.aborted) report(`The live tail is trying again. ${messageOf(error)}`);
    }
  }
}
