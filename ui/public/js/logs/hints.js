// How a search was read, and the searches that may have been meant, each a click away.

import { Latest, ask } from "../api.js";
import { button, byId, fill, make } from "../dom.js";
import { printable } from "../format.js";
import { where } from "../quote.js";
import { go, state } from "../state.js";
import { zoneName } from "../time.js";

const element = make("div", { id: "hints", role: "note", ariaLive: "polite", ariaBusy: "false", hidden: true });
byId("mistake").after(element);
const loads = new Latest();

/** What the hints on show are for. Live counts the same search again and again. */
let asked = "";
/** The table's count of rows when a hint said that none has some field. A later row may have it. @type {string | undefined} */
let lackedAt;
let drawn = "[]";

/** @param {Hint[]} hints */
function draw(hints) {
  // A screen reader would read the same hints out again.
  if (drawn === JSON.stringify(hints)) return;
  drawn = JSON.stringify(hints);
  const paragraphs = hints.map(({ message, searches, isMistake }) => {
    const words = message.split("`").map((piece, at) => (at % 2 ? make("code", {}, printable(piece, 200)) : piece));
    const offers = searches.map((q) => button(printable(q, 200), () => go({ q, context: "" })));
    return make("p", { className: isMistake ? "mistaken" : "" }, make("span", {}, ...words), ...offers);
  });
  fill(element, ...paragraphs);
  element.hidden = hints.length === 0;
}

/**
 * Shows the hints for the URL's search or, with no arguments, takes them away.
 * @param {import("./search.js").Search} [search] Gives the table and the time range.
 * @param {number} [total] The rows that were found.
 */
export async function showHints(search, total = 0) {
  const { db: database, table, q: query } = state();
  const question = search && query ? { database, table, query, zone: zoneName(), hasRows: total > 0 } : undefined;
  const mayBeStale = lackedAt !== undefined && lackedAt !== search?.table.arrived;
  if (question && JSON.stringify(question) === asked && !mayBeStale) return;
  lackedAt = undefined;
  asked = JSON.stringify(question) ?? "";
  const signal = loads.start();
  element.ariaBusy = String(Boolean(question));
  if (!search || !question) return draw([]);
  const rows = search.from + where(search.inRange, search.hadArrived);
  const either = AbortSignal.any([signal, search.signal]);
  // Hints are a convenience. What makes them fail makes the search fail too, which says why.
  /** @type {Hint[]} */
  const hints = await ask("/ui/api/hints", { ...question, rows }, either).catch(() => []);
  if (signal.aborted) return;
  if (hints.some(({ isMistake }) => isMistake)) lackedAt = search.table.arrived;
  draw(hints);
  element.ariaBusy = "false";
}
