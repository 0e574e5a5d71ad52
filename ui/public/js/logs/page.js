// The Logs tab: runs the search that the URL names, and redoes only what a change of the URL calls for.

import { offerAlert } from "../alerts/form.js";
import { Latest, query, sleep } from "../api.js";
import { byId, fill, setBusy, tabs } from "../dom.js";
import { formatWork } from "../format.js";
import { GranulesView } from "../granules/view.js";
import { failure, howToSend } from "../notices.js";
import { differ, go, state } from "../state.js";
import { loadTables, markTable } from "../tables.js";
import { countBuckets } from "./buckets.js";
import { closeContext, redrawContext, showContext } from "./context.js";
import { loadFacets, showFields } from "./facets.js";
import { drawHistogram, shadeWhySpan } from "./histogram.js";
import { patternsView } from "./patterns.js";
import { RowsView } from "./rows.js";
import { SearchMistake, entriesOf, prepare } from "./search.js";
import { showMistake, showQuery, showTranslation } from "./search-box.js";
import { showLive, tail } from "./tail.js";
import { showRange } from "./time-picker.js";
import { whyView } from "./why.js";
import { showWhyControls } from "./why-span.js";

/** @typedef {import("./search.js").Search} Search */

const WAIT_FOR_DATA_MILLISECONDS = 1000;
const RECOUNT_MILLISECONDS = 2000;

const page = byId("logs");
const holder = byId("view");
const markView = tabs("views", (view) => go({ view, live: "" }));
const searches = new Latest();
const viewLoads = new Latest();

/** @type {import("../state.js").State | undefined} */
let shown;
/** Absent while a search is being prepared. @type {Search | undefined} */
let current;
/** @type {{ redraw: () => void } | undefined} */
let view;
let redrawHistogram = () => {};
let pending = 0;

/** @param {boolean} isForced */
export function show(isForced) {
  const [before, now] = [shown, state()];
  shown = now;
  page.hidden = false;
  markView(["patterns", "why", "granules"].includes(now.view) ? now.view : "");
  showQuery();
  if (!now.context) closeContext();

  if (isForced || !current || differ(before, now, "db", "table", "q", "range", "from", "to", "live")) {
    return run(searches.start(), startSearch);
  }
  const search = current;
  if (differ(before, now, "view", "off", "why")) {
    showWhyControls(search.table);
    shadeWhySpan();
    run(viewLoads.start(), (signal) => loadView(search, signal));
  }
  if (differ(before, now, "col", "tz")) redraw();
  if (differ(before, now, "context")) showContext(current);
}

export function hide() {
  page.hidden = true;
  searches.cancel();
  viewLoads.cancel();
  closeContext();
  offerAlert(undefined);
  shown = current = undefined;
}

export function redraw() {
  if (!current) return;
  showRange(current);
  showFields(current.table);
  redrawHistogram();
  redrawContext();
  view?.redraw();
}

/** Shows the results, or else this in their place. @param {Node} [notice] */
function replaceResults(notice) {
  fill(byId("notice"), notice);
  byId("notice").hidden = !notice;
  byId("found").hidden = Boolean(notice);
}

/** Marks the page as busy meanwhile, and shows a failure. @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<void>} work */
async function run(signal, work) {
  setBusy(page, ++pending > 0);
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof SearchMistake) {
      showRange(error.unfiltered);
      return showMistake(error);
    }
    current = undefined;
    searches.cancel();
    viewLoads.cancel();
    replaceResults(failure(error));
  } finally {
    setBusy(page, --pending > 0);
  }
}

/** @param {AbortSignal} signal */
async function startSearch(signal) {
  current = undefined;
  viewLoads.cancel();
  showLive();
  offerAlert(undefined);
  if (!state().table && !(await loadTables(signal))) return waitForData("There are no logs here yet", signal);
  shown = state();
  markTable();

  const prepared = await prepare(signal).catch(async (error) => {
    if (error instanceof SearchMistake || (await loadTables(signal))) throw error;
  });
  showMistake();
  if (!prepared) return waitForData("There are no logs here yet", signal);
  if (prepared.table.arrived === "0") return waitForData(`The table ${shown.table} is empty`, signal);
  current = prepared;
  const viewSignal = viewLoads.start();
  const loads = [
    loadView(prepared, viewSignal).catch((error) => viewSignal.aborted || Promise.reject(error)),
    loadCounts(prepared),
  ];
  replaceResults();
  showTranslation(prepared);
  offerAlert(prepared);
  showRange(prepared);
  showFields(prepared.table);
  showWhyControls(prepared.table);
  showContext(prepared);
  await Promise.all(loads);
}

/** @param {string} title @param {AbortSignal} signal */
function waitForData(title, signal) {
  // Drawn anew, the commands would lose a selection that the user is about to copy.
  if (byId("notice").querySelector("h2")?.textContent !== title) replaceResults(howToSend(title));
  sleep(WAIT_FOR_DATA_MILLISECONDS, signal).then(
    () => run(searches.start(), startSearch),
    () => {},
  );
}

/** The histogram, and after it has been painted, the facets. @param {Search} search */
async function loadCounts(search) {
  setBusy(byId("facets"), true);
  const buckets = await countBuckets(search);
  redrawHistogram = () => drawHistogram(search, buckets);
  redrawHistogram();
  requestAnimationFrame(() => setTimeout(() => search.signal.aborted || loadFacets(search, buckets.total)));
}

/** @param {Search} search @param {AbortSignal} signal */
async function loadView(search, signal) {
  const wanted = state().view;
  if (wanted === "patterns" || wanted === "why") {
    /** @type {{ work?: string, content: Node }} */
    const { work, content } = await (wanted === "why" ? whyView : patternsView)(search, signal);
    signal.throwIfAborted();
    view = undefined;
    fill(holder, content);
    return showWork(work);
  }
  const answer = await query(search.pageSql(), signal, { withGranules: wanted === "granules", asLines: true });
  if (wanted === "granules") {
    view = new GranulesView(holder, answer, { withJoins: false });
  } else {
    const rows = (view = new RowsView(holder, search, entriesOf(answer), signal));
    if (state().live) follow(rows, signal);
  }
  showWork(formatWork(answer));
}

function showWork(work = "") {
  byId("work").textContent = work;
  holder.scrollTop = 0;
}

/** @param {RowsView} rows @param {AbortSignal} signal */
function follow(rows, signal) {
  let nextCount = 0;
  tail(
    rows.search,
    signal,
    async (search, entries, skipped) => {
      rows.prepend(search, entries, skipped);
      if (performance.now() < nextCount) return;
      nextCount = Infinity;
      showRange(search);
      showFields(search.table);
      // What keeps this from the server stops the tail too, which reports it.
      await loadCounts(search).catch(() => {});
      nextCount = performance.now() + RECOUNT_MILLISECONDS;
    },
    (problem) => (byId("work").textContent = problem || "Newest arrivals first"),
  );
}
