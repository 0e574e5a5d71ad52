// Rows in aligned columns, each of which opens.

import { fill, iconButton, make } from "../dom.js";
import { isPath, printable } from "../format.js";
import { formatTimeCell } from "../time.js";
import { shownColumns, toggleColumn } from "./columns.js";
import { details } from "./details.js";
import { MESSAGE_LINES, around, excerpt } from "./excerpt.js";
import { highlighter, matchFinder } from "./highlight.js";
import { levelOf } from "./levels.js";

/** @typedef {import("./search.js").Entry} Entry */

/** In characters. */
const MAX_COLUMN_WIDTH = 28;
const MIN_MESSAGE_WIDTH = 40;
const BATCH_ROWS = 20;
/** As the stylesheets have them. Measuring would make the browser lay the page out twice. */
const [CHARACTER_PIXELS, FIELDS_PIXELS, NARROW_PIXELS] = [7.6, 270, 760];

export class RowList {
  #header = make("div", { className: "line head" });
  /** Rows come in batches, which the browser does not lay out while they are out of sight. */
  #batches = make("div", { role: "list" });
  /** @type {Map<HTMLElement, Entry>} */
  #entries = new Map();
  /** @type {{ column: Column, width: number }[]} */
  #columns = [];
  #highlight;
  #findMatches;
  /** About how many characters of a message fit in a line. */
  #messageWidth = MIN_MESSAGE_WIDTH;
  /** The one row that Tab stops at. Arrows lead to the others. @type {HTMLElement | undefined} */
  #tabStop;
  #cut = make("div", { className: "end" }, "Rows are left out here. Switch Live off to see them.");

  element = make("div", { className: "rows" }, this.#header, this.#batches);

  /** @param {import("./search.js").Search} search */
  constructor(search) {
    this.search = search;
    this.#highlight = highlighter(search.highlights);
    this.#findMatches = matchFinder(search.highlights);
    this.redraw();
  }

  get length() {
    return this.#entries.size;
  }

  /** @param {Entry[]} entries @param {"append" | "prepend"} end @param {Node[]} below */
  add(entries, end, ...below) {
    this.#align(entries);
    const rows = entries.map((entry) => {
      const row = make("div", { className: "row", role: "listitem" });
      row.dataset["seq"] = entry.seq;
      this.#entries.set(row, entry);
      this.#drawRow(row, entry);
      return row;
    });
    const batches = [];
    for (let at = 0; at < rows.length; at += BATCH_ROWS) {
      const batch = make("div", { className: "batch" }, ...rows.slice(at, at + BATCH_ROWS));
      batch.style.containIntrinsicHeight = `auto ${batch.childElementCount * 25}px`;
      batches.push(batch);
    }
    this.#batches[end](...batches, ...below);
    if (rows[0] && !(end === "append" && this.#tabStop) && !this.element.contains(document.activeElement)) {
      this.#setTabStop(rows[0]);
    }
    return rows;
  }

  /** @param {HTMLElement} row */
  #setTabStop(row) {
    this.#tabStop?.firstElementChild?.setAttribute("tabindex", "-1");
    row.firstElementChild?.setAttribute("tabindex", "0");
    this.#tabStop = row;
  }

  /**
   * Drops the last batches until at most `length` rows are left. Gives whether any were dropped.
   * @param {number} length @param {Element} [spared] A row that stays, with its neighbours.
   */
  trim(length, spared) {
    const before = this.length;
    if (before <= length) return false;
    const batches = [...this.#batches.children].filter((batch) => batch !== this.#cut);
    const at = batches.findIndex((batch) => batch === spared?.parentElement);
    const kept = at < 0 ? [] : [...batches.slice(0, at).slice(-1), ...withRows(batches.slice(at), 3 * BATCH_ROWS)];
    if (at < 0) this.#cut.remove();
    for (const batch of batches.reverse()) {
      if (this.length <= length) break;
      if (kept.includes(batch)) continue;
      if (batch.nextElementSibling === kept[0]) batch.after(this.#cut);
      for (const row of batch.children) this.#entries.delete(/** @type {HTMLElement} */ (row));
      batch.remove();
    }
    return this.length < before;
  }

  /** For a window of another width, where a message may hide a match that it showed. */
  fitWidth() {
    const before = this.#messageWidth;
    this.#align([]);
    if (this.#messageWidth !== before && this.search.highlights.length > 0) this.redraw();
  }

  /** For other columns or another zone. */
  redraw() {
    const { table } = this.search;
    this.#columns = shownColumns(table).map((column) => ({ column, width: column.name.length + 3 }));
    const headings = this.#columns.map(({ column: { name } }) => {
      const remove = iconButton("close", `Remove the column ${name}`, () => toggleColumn(table, name));
      return make("span", { className: "cell" }, printable(name), this.#columns.length > 1 && remove);
    });
    fill(this.#header, ...headings);
    this.#align([...this.#entries.values()]);
    for (const [row, entry] of this.#entries) this.#drawRow(row, entry);
  }

  /** Widens the columns for these rows. @param {Entry[]} entries */
  #align(entries) {
    for (const shown of this.#columns) {
      if (shown.column.name === this.search.table.message) continue;
      for (const entry of entries) shown.width = Math.max(shown.width, textOf(entry, shown.column).length);
    }
    const tracks = this.#columns.map(({ column, width }) =>
      column.name === this.search.table.message ? MIN_MESSAGE_WIDTH : Math.min(width, MAX_COLUMN_WIDTH),
    );
    const message = this.#columns.findIndex(({ column }) => column.name === this.search.table.message);
    const widest = message < 0 ? tracks.length - 1 : message;
    const sizes = tracks.map((width, at) => (at === widest ? `minmax(${width}ch, 1fr)` : `${width}ch`));
    this.element.style.setProperty("--columns", sizes.join(" "));
    const least = tracks.reduce((sum, width) => sum + width + 2, 2);
    this.element.style.setProperty("--width", `${least}ch`);
    const spare = Math.max(0, (innerWidth - FIELDS_PIXELS) / CHARACTER_PIXELS - least);
    this.#messageWidth = Math.floor(
      innerWidth < NARROW_PIXELS ? innerWidth / CHARACTER_PIXELS - 4 : MIN_MESSAGE_WIDTH + spare,
    );
  }

  /** @param {HTMLElement} row @param {Entry} entry */
  #drawRow(row, entry) {
    const { level, message } = this.search.table;
    const cells = this.#columns.map(({ column }) => {
      const { name } = column;
      const value = entry.cells.get(name) ?? null;
      if (value === null && name === message)
        return make("span", { className: "cell message long dim" }, this.#others(entry));
      const cut = name === message && value && excerpt(value, this.#findMatches(name, value), this.#messageWidth);
      const text = cut || textOf(entry, column);
      const cell = make("span", { className: cut ? "cell excerpt" : "cell" }, ...this.#highlight(name, text));
      if (name === message || name === level) cell.classList.add(name === level ? "level" : "message");
      else if (isPath(text)) cell.classList.add("path");
      // Beyond ASCII, a character may be wider than one column.
      const room = name === message ? MIN_MESSAGE_WIDTH * MESSAGE_LINES : MAX_COLUMN_WIDTH;
      if (text.length > room || /[^ -~]/.test(text)) cell.classList.add("long");
      return cell;
    });
    const tabIndex = row === this.#tabStop ? 0 : -1;
    const line = make("div", { className: "line", role: "button", tabIndex }, ...cells, this.#matchElsewhere(entry));
    line.onfocus = () => this.#setTabStop(row);
    /** @param {boolean} isOpen */
    const show = (isOpen) => {
      line.ariaExpanded = String(isOpen);
      row.classList.toggle("open", isOpen);
      line.nextElementSibling?.remove();
      if (isOpen) row.append(details(this.search, entry));
    };
    // A click that ends a selection is no request to open.
    line.onclick = () => {
      if (getSelection()?.type !== "Range") show(line.ariaExpanded !== "true");
    };
    line.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      show(line.ariaExpanded !== "true");
    };

    row.dataset["level"] = levelOf(this.search.table, level === null ? null : entry.cells.get(level));
    fill(row, line);
    show(row.classList.contains("open"));
  }

  /** A match in a long field other than the message, where a stack trace is often kept. @param {Entry} entry */
  #matchElsewhere({ cells }) {
    if (this.search.highlights.length === 0) return undefined;
    for (const [name, text] of [...cells].reverse()) {
      if (name === this.search.table.message || text.length <= MIN_MESSAGE_WIDTH * MESSAGE_LINES) continue;
      const [match] = this.#findMatches(name, text);
      if (!match) continue;
      const marked = this.#highlight(name, around(text, match, this.#messageWidth));
      return make("span", { className: "elsewhere" }, `${printable(name)}: `, ...marked);
    }
    return undefined;
  }

  /** What a row with no message holds in the columns that are not shown. @param {Entry} entry */
  #others({ fields }) {
    const others = fields.filter(({ name }) => !this.#columns.some(({ column }) => column.name === name));
    return printable(others.map(({ name, text }) => `${name}=${text}`).join(" "));
  }
}

/** @param {Entry} entry @param {Column} column */
function textOf({ cells }, { name, kind }) {
  const value = cells.get(name);
  return value === undefined ? "" : kind === "time" ? formatTimeCell(value, 3) : printable(value);
}

/** The first batches, as many as hold so many rows. @param {Element[]} batches @param {number} rows */
function withRows(batches, rows) {
  let before = 0;
  return batches.filter((batch) => (before += batch.childElementCount) - batch.childElementCount < rows);
}
