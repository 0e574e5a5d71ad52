// What a search puts on the page: its counts, its fields and the chosen view, or a notice in their place.

import { query } from "../api.js";
import { byId, fill, setBusy } from "../dom.js";
import { formatWork } from "../format.js";
import { GranulesView } from "../granules/view.js";
import { failure } from "../notices.js";
import { state } from "../state.js";
import { countBuckets } from "./buckets.js";
import { redrawContext } from "./context.js";
import { loadFacets, showFields } from "./facets.js";
import { clearHistogram, drawHistogram } from "./histogram.js";
import { showHints } from "./hints.js";
import { isPaused } from "./live.js";
import { patternsView } from "./patterns.js";
import { RowsView } from "./rows.js";
import { entriesOf } from "./search.js";
import { lastArrival, tail } from "./tail.js";
import { showRange } from "./time-picker.js";
import { whyView } from "./why.js";
import { showWhyControls } from "./why-span.js";

/** @typedef {import("./search.js").Search} Search */

const RECOUNT_MILLISECONDS = 2000;

const holder = byId("view");

/** The search whose rows these are. The live tail moves it on. @type {Search | undefined} */
let shown;
/** @type {{ search: Search, buckets?: import("./buckets.js").Buckets } | undefined} */
let counts;
/** @type {{ redraw: () => void } | undefined} */
let view;

export function shownSearch() {
  return shown;
}

export function hasCounts() {
  return counts?.buckets !== undefined && !counts.search.signal.aborted;
}

/** The last results stay until their successors come. @param {Search} search */
export function showResults(search) {
  shown = search;
  showNotice();
  byId("found").hidden = false;
  showRange(search);
  showFields(search.table);
  showWhyControls(search.table);
}

/** For when the last results would mislead. @param {Node} [notice] Takes their place. */
export function clearResults(notice) {
  shown = counts = undefined;
  byId("found").hidden = true;
  showNotice(notice);
  clearHistogram();
  showHints();
  showInView();
}

/** @param {Node} [notice] */
export function showNotice(notice) {
  fill(byId("notice"), notice);
  byId("notice").hidden = !notice;
}

/** @param {Node} [content] */
export function showInView(content, work = "") {
  view = undefined;
  fill(holder, content);
  showWork(work);
}

/** @param {string} work */
function showWork(work) {
  byId("work").textContent = work;
  holder.scrollTop = 0;
}

/** For other columns, another zone or another theme. */
export function redraw() {
  if (!shown) return;
  showRange(shown);
  showFields(shown.table);
  if (counts?.buckets) drawHistogram(counts.search, counts.buckets);
  redrawContext();
  view?.redraw();
}

/** The histogram, and after it has been painted, the hints and the facets. @param {Search} search */
export async function loadCounts(search) {
  const asked = (counts = { search });
  setBusy(byId("facets"), true);
  const buckets = await countBuckets(search);
  if (counts !== asked) return;
  counts = { search, buckets };
  drawHistogram(search, buckets);
  const showTheRest = () => {
    if (search.signal.aborted) return;
    showHints(search, buckets.total);
    loadFacets(search, buckets.total);
  };
  requestAnimationFrame(() => setTimeout(showTheRest));
}

/**
 * @param {Search} search @param {AbortSignal} signal
 * @param {() => void} restart Called if the live tail cannot go on from these rows.
 */
export async function loadView(search, signal, restart) {
  const wanted = state().view;
  if (wanted === "patterns" || wanted === "why") {
    /** @type {Promise<{ work?: string, content: Node }>} */
    const loading = (wanted === "why" ? whyView : patternsView)(search, signal);
    // The histogram and the other views still work.
    const { work, content } = await loading.catch((error) => ({ work: "", content: failure(error) }));
    signal.throwIfAborted();
    return showInView(content, work);
  }
  const lastRow = state().live ? await lastArrival(search) : undefined;
  const answer = await query(search.pageSql(), signal, { withGranules: wanted === "granules", asLines: true });
  if (wanted === "granules") {
    view = new GranulesView(holder, answer, { withJoins: false });
  } else {
    const rows = (view = new RowsView(holder, search, entriesOf(answer), signal));
    if (state().live) follow(rows, lastRow, signal).then(() => signal.aborted || restart());
  }
  showWork(formatWork(answer));
}

/** @param {RowsView} rows @param {import("./search.js").Entry | undefined} lastRow @param {AbortSignal} signal */
function follow(rows, lastRow, signal) {
  let nextCount = 0;
  return tail(rows.search, lastRow, signal, async (arrivals) => {
    byId("work").textContent = isPaused() ? "Paused. Later arrivals wait for Resume" : "Newest arrivals first";
    if (arrivals) {
      rows.prepend(arrivals);
      shown = arrivals.search;
    }
    // A pause lets the counts catch up with the rows.
    if (!shown || shown === counts?.search || performance.now() < nextCount) return;
    nextCount = Infinity;
    showRange(shown);
    showFields(shown.table);
    // What keeps this from the server stops the tail too, which reports it.
    await loadCounts(shown).catch(() => {});
    nextCount = performance.now() + RECOUNT_MILLISECONDS;
  });
}
