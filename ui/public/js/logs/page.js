// The Logs tab: runs the search that the URL names, and redoes only what a change of the URL calls for.

import { offerAlert } from "../alerts/form.js";
import { Latest, sleep } from "../api.js";
import { button, byId, setBusy, tabs } from "../dom.js";
import { failure, messageOf, notice } from "../notices.js";
import { differ, go, intended, refresh, settle, state } from "../state.js";
import { loadTables, markTable } from "../tables.js";
import { closeContext, showContext } from "./context.js";
import { showHints } from "./hints.js";
import { shadeWhySpan } from "./histogram.js";
import { howToSend } from "./how-to-send.js";
import { isPaused, showLive, showLiveTrouble } from "./live.js";
import * as results from "./results.js";
import { SearchMistake, prepare } from "./search.js";
import { forgetTable, showMistake, showQuery, showTranslation } from "./search-box.js";
import { showRange } from "./time-picker.js";
import { showWhyControls } from "./why-span.js";

export { redraw } from "./results.js";

/** @typedef {import("./search.js").Search} Search @typedef {import("../state.js").State} State */

const RETRY_MILLISECONDS = 1000;
const OTHER_VIEWS = ["patterns", "why", "granules"];
const SEARCH_INPUTS = /** @type {const} */ (["db", "table", "q", "range", "from", "to", "live"]);

const page = byId("logs");
const cancelButton = byId("cancel-search");
const markView = tabs("views", (view) => go({ view, live: "" }));
const searches = new Latest();
const viewLoads = new Latest();

/** The state that the page last followed, even if another tab is on show now. @type {State | undefined} */
let shown;
/** Whether the results are those of the URL's search, or on their way. */
let isCurrent = false;
/** A search that the user has cancelled runs again only on request. */
let isCancelled = false;
/** The same, for a view that was cancelled once the counts had come. */
let isViewCancelled = false;
let searching = Promise.resolve();
let pending = 0;

/** @param {boolean} isForced */
export function show(isForced) {
  const view = OTHER_VIEWS.includes(state().view) ? state().view : "";
  // Only the rows can follow arrivals.
  if (view && state().live) settle({ live: "" });
  const [before, now] = [shown, state()];
  shown = now;
  page.hidden = false;
  markView(view);
  showQuery();
  showLive();
  if (!now.context) closeContext();
  if (differ(before, now, "db", "table")) leaveTable();

  const search = results.shownSearch();
  const isNewSearch = isForced || differ(before, now, ...SEARCH_INPUTS);
  const isNewView = differ(before, now, "view", "off", "why") || (view === "why" && differ(before, now, "tz"));
  isViewCancelled &&= !isNewSearch && !isNewView;
  if (isNewSearch) return restart();
  if (!isCurrent || !search) return isCancelled ? undefined : restart();
  if (isNewView) {
    showWhyControls(search.table);
    shadeWhySpan();
    run(viewLoads.start(), (signal) => results.loadView(search, signal, startAfresh));
  }
  if (differ(before, now, "col", "tz")) results.redraw();
  if (differ(before, now, "tz")) run(search.signal, () => changeZone(search));
  if (differ(before, now, "context")) showContext(search);
}

export function hide() {
  page.hidden = true;
  stop();
  closeContext();
}

function stop() {
  isCurrent = false;
  searches.cancel();
  viewLoads.cancel();
  offerAlert(undefined);
}

/** Nothing of one table may show under the name of another. */
function leaveTable() {
  results.clearResults();
  forgetTable();
}

function restart() {
  searching = run(searches.start(), startSearch);
}

function startAfresh() {
  leaveTable();
  restart();
}

/** Marks the page as busy meanwhile, and shows a failure. @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<void>} work */
async function run(signal, work) {
  countWork(1);
  try {
    await work(signal);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  } finally {
    countWork(-1);
  }
}

/** @param {number} change */
function countWork(change) {
  pending += change;
  setBusy(page, pending > 0);
  cancelButton.hidden = pending === 0;
}

/** @param {unknown} error */
function showFailure(error) {
  if (error instanceof SearchMistake) {
    results.showNotice();
    showRange(error.unfiltered);
    showMistake(error);
    showHints(error.unfiltered, 0);
  } else {
    stop();
    showMistake();
    results.clearResults(failure(error));
  }
  if (!state().live) return;
  showLiveTrouble("Live goes on as soon as this search works.");
  const signal = error instanceof SearchMistake ? error.unfiltered.signal : searches.start();
  untilChanged(messageOf(error), signal).then(restart, () => {});
}

/** The server may come back, and a table or a field may arrive. @param {string} trouble @param {AbortSignal} signal */
async function untilChanged(trouble, signal) {
  do await sleep(RETRY_MILLISECONDS, signal);
  while ((await prepare(signal).then(() => null, messageOf)) === trouble);
  signal.throwIfAborted();
}

/** @param {AbortSignal} signal */
async function startSearch(signal) {
  isCurrent = isCancelled = false;
  viewLoads.cancel();
  offerAlert(undefined);
  showLiveTrouble();
  showHints();
  if (!state().table && !(await loadTables(signal))) return waitForData("There are no logs here yet", signal);
  shown = state();
  markTable();

  // A paused page keeps to the rows that it had, so that a facet's count is what a click on it finds.
  const search = await prepare(signal, isPaused() ? results.shownSearch() : undefined).catch(async (error) => {
    if (error instanceof SearchMistake || (await loadTables(signal))) throw error;
  });
  showMistake();
  if (!search) return waitForData("There are no logs here yet", signal);
  if (search.table.arrived === "0") return waitForData(`The table ${shown.table} is empty`, signal);
  isCurrent = true;
  const viewSignal = viewLoads.start();
  const loads = [
    isViewCancelled
      ? results.showInView(cancelled())
      : results.loadView(search, viewSignal, startAfresh).catch((error) => viewSignal.aborted || Promise.reject(error)),
    results.loadCounts(search),
  ];
  results.showResults(search);
  showTranslation(search);
  offerAlert(search);
  showContext(search);
  await Promise.all(loads);
}

/** @param {string} title @param {AbortSignal} signal */
async function waitForData(title, signal) {
  // Drawn anew, the commands would lose a selection that the user is about to copy.
  if (byId("notice").querySelector("h2")?.textContent !== title) results.clearResults(await howToSend(title, signal));
  sleep(RETRY_MILLISECONDS, signal).then(restart, () => {});
}

/** The zone says where bars start, and what a time with no zone means in the search or the range. @param {Search} search */
async function changeZone(search) {
  const rezoned = await prepare(search.signal, search);
  if (rezoned.matches === search.matches) await results.loadCounts(rezoned);
  else restart();
}

function cancelled() {
  return notice("The search was cancelled", button("Run it again", refresh));
}

cancelButton.onclick = () => {
  settle({ live: "" });
  shown = state();
  showLive();
  if (results.hasCounts()) {
    viewLoads.cancel();
    isViewCancelled = true;
    results.showInView(cancelled());
  } else {
    stop();
    isCancelled = true;
    results.clearResults(cancelled());
  }
};

// These take the search's SQL elsewhere, so what is typed in the box must be applied first.
for (const control of [byId("offer-alert"), byId("translated")]) {
  /** @param {Event} click */
  const applyTyped = async (click) => {
    if (intended().q === state().q) return;
    click.stopImmediatePropagation();
    go({});
    const own = searching;
    await own;
    if (own === searching && isCurrent) control.click();
  };
  control.addEventListener("click", applyTyped, { capture: true });
}
