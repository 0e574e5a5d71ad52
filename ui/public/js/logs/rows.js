// The view of a search's rows, newest first and without end.

import { button, fill, make, whenNear } from "../dom.js";
import { counted } from "../format.js";
import { failure, notice } from "../notices.js";
import { go, state } from "../state.js";
import { formatTimeCell } from "../time.js";
import { ALL_TIME } from "./range.js";
import { RowList } from "./row-list.js";
import { PAGE_ROWS } from "./search.js";

/** @typedef {import("./search.js").Entry} Entry */

/** A tail may run all night. */
const MAX_LIVE_ROWS = 2000;

export class RowsView {
  #holder;
  #list;
  #signal;
  #end = make("div", { className: "end" });
  #isTrimmed = false;

  /**
   * @param {HTMLElement} holder
   * @param {import("./search.js").Search} search
   * @param {Entry[]} firstPage
   * @param {AbortSignal} signal
   */
  constructor(holder, search, firstPage, signal) {
    this.search = search;
    this.#holder = holder;
    this.#signal = signal;
    this.#list = new RowList(search);
    this.#list.element.hidden = firstPage.length === 0;
    fill(holder, this.#list.element, this.#end);
    this.#append(firstPage);
    if (firstPage.length === 0) fill(this.#end, nothingFound(search));
    addEventListener("resize", () => this.#list.fitWidth(), { signal });
  }

  redraw() {
    this.#list.redraw();
  }

  /** Puts the live tail's rows on top. A row that is being read stays where it is. @param {import("./tail.js").Arrivals} arrivals */
  prepend(arrivals) {
    const read = this.#rowBeingRead();
    const top = read?.getBoundingClientRect().top ?? 0;
    this.#addOnTop(arrivals, read);
    if (read) this.#holder.scrollTop += read.getBoundingClientRect().top - top;
  }

  /** An open row on the screen, or else the first there if the user has scrolled down. */
  #rowBeingRead() {
    const { top, bottom } = this.#holder.getBoundingClientRect();
    /** @param {Element} element */
    const isOnScreen = (element) => {
      const box = element.getBoundingClientRect();
      return box.bottom > top && box.top < bottom;
    };
    // Measuring a row would make the browser lay out its batch.
    const rows = [...this.#holder.querySelectorAll(".batch")]
      .filter(isOnScreen)
      .flatMap((batch) => [...batch.children]);
    const shown = rows.filter(isOnScreen);
    return shown.find((row) => row.matches(".open")) ?? (this.#holder.scrollTop > 0 ? shown[0] : undefined);
  }

  /** @param {import("./tail.js").Arrivals} arrivals @param {Element} [read] */
  #addOnTop({ search, entries, skipped }, read) {
    const hasNewColumns = search.table.columns.length !== this.#list.search.table.columns.length;
    this.#list.search = search;
    if (hasNewColumns) this.#list.redraw();
    if (entries.length === 0) return;
    if (this.#list.length === 0) fill(this.#end);
    this.#list.element.hidden = false;
    const gap = make("div", { className: "end" }, `${counted(skipped, "more row")} arrived here, too fast to show.`);
    for (const row of this.#list.add(entries, "prepend", ...(skipped > 0 ? [gap] : []))) row.classList.add("new");
    this.#isTrimmed = this.#list.trim(MAX_LIVE_ROWS, read) || this.#isTrimmed;
    if (this.#isTrimmed) fill(this.#end, "Switch Live off to scroll further back.");
  }

  /** @param {Entry[]} page */
  #append(page) {
    this.#list.add(page, "append");
    const last = page[PAGE_ROWS - 1];
    fill(this.#end, last ? "Loading…" : "That is every row that matches.");
    if (last) whenNear(this.#end, () => this.#loadAfter(last));
  }

  /** @param {Entry} last */
  async #loadAfter(last) {
    try {
      const page = await this.search.entries(this.search.pageSql(last), this.#signal);
      if (!this.#isTrimmed) this.#append(page);
    } catch (error) {
      if (!this.#signal.aborted)
        fill(
          this.#end,
          failure(error, () => this.#loadAfter(last)),
        );
    }
  }
}

/** @param {import("./search.js").Search} search */
export function nothingFound({ range, table: { extent } }) {
  const { q, live } = state();
  return notice(
    live ? "Waiting for rows that match" : range.isAll ? "No rows match" : "No rows match in this time range",
    extent &&
      make("p", {}, `The table runs from ${formatTimeCell(extent[0], -1)} to ${formatTimeCell(extent[1], -1)}.`),
    q &&
      make(
        "p",
        {},
        "A word must match whole, and in the message. ",
        make("code", {}, "*word*"),
        " finds part of one, and ",
        make("code", {}, "*:word"),
        " looks in every field.",
      ),
    make(
      "div",
      { className: "actions" },
      !range.isAll && button("Search all time", () => go({ range: ALL_TIME, from: "", to: "" }), "primary"),
      q && button("Clear the search", () => go({ q: "" })),
    ),
  );
}
