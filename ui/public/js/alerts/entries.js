// States, labels and annotations on the page.

import { make } from "../dom.js";
import { printable } from "../format.js";
import { formatTimeCell } from "../time.js";

/** @param {string} state Or an event of the history. */
export function badge(state) {
  const element = make("span", { className: "badge" }, state);
  element.dataset["state"] = state;
  return element;
}

/**
 * @param {import("./listing.js").Entry[]} entries
 * @param {(entry: import("./listing.js").Entry) => import("../dom.js").Child} [heading] Comes before the labels.
 */
export function entryList(entries, heading) {
  const items = entries.map((entry) =>
    make(
      "li",
      {},
      make("time", { className: "dim" }, formatTimeCell(entry.time, 0).slice(0, 19)),
      badge(entry.state),
      make("div", {}, heading?.(entry), ...pairs(entry.labels, "label"), ...pairs(entry.annotations, "annotation")),
    ),
  );
  return make("ul", { className: "entries" }, ...items);
}

/** @param {import("./listing.js").Pairs} given @param {string} className */
function pairs(given, className) {
  return given.map(([name, value]) =>
    make("code", { className }, make("span", { className: "dim" }, `${name}: `), printable(value)),
  );
}
