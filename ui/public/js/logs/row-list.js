// Rows in aligned columns, each of which opens.

import { fill, iconButton, make } from "../dom.js";
import { isPath, printable } from "../format.js";
import { formatTimeCell } from "../time.js";
import { shownColumns, toggleColumn } from "./columns.js";
import { details } from "./details.js";
import { highlighter } from "./highlight.js";
import { levelOf } from "./levels.js";

/** @typedef {import("./search.js").Entry} Entry */

/** In characters. */
const MAX_COLUMN_WIDTH = 28;
const MIN_MESSAGE_WIDTH = 40;
const MESSAGE_LINES = 3;
const BATCH_ROWS = 20;

export class RowList {
  #header = make("div", { className: "line head" });
  /** Rows come in batches, which the browser does not lay out while they are out of sight. */
  #batches = make("div", { role: "list" });
  /** @type {Map<HTMLElement, Entry>} */
  #entries = new Map();
  /** @type {{ column: Column, width: number }[]} */
  #columns = [];
  #highlight;

  element = make("div", { className: "rows" }, this.#header, this.#batches);

  /** @param {import("./search.js").Search} search */
  constructor(search) {
    this.search = search;
    this.#highlight = highlighter(search.highlights);
    this.redraw();
  }

  get length() {
    return this.#entries.size;
  }

  /** @param {Entry[]} entries @param {"append" | "prepend"} end @param {Node[]} below */
  add(entries, end, ...below) {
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
    this.#align();
    return rows;
  }

  /** Drops the last batches until at most `length` rows are left. Gives whether any were dropped. @param {number} length */
  trim(length) {
    const before = this.length;
    for (let last; this.length > length && (last = this.#batches.lastElementChild); last.remove()) {
      for (const row of last.children) this.#entries.delete(/** @type {HTMLElement} */ (row));
    }
    return this.length < before;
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
    for (const [row, entry] of this.#entries) this.#drawRow(row, entry);
    this.#align();
  }

  #align() {
    const tracks = this.#columns.map(({ column, width }) =>
      column.name === this.search.table.message ? MIN_MESSAGE_WIDTH : Math.min(width, MAX_COLUMN_WIDTH),
    );
    const message = this.#columns.findIndex(({ column }) => column.name === this.search.table.message);
    const widest = message < 0 ? tracks.length - 1 : message;
    const sizes = tracks.map((width, at) => (at === widest ? `minmax(${width}ch, 1fr)` : `${width}ch`));
    this.element.style.setProperty("--columns", sizes.join(" "));
    this.element.style.setProperty("--width", `${tracks.reduce((sum, width) => sum + width + 2, 2)}ch`);
  }

  /** @param {HTMLElement} row @param {Entry} entry */
  #drawRow(row, entry) {
    const { level, message } = this.search.table;
    const cells = this.#columns.map((shown) => {
      const { name, kind } = shown.column;
      const value = entry.cells.get(name) ?? null;
      if (value === null && name === message)
        return make("span", { className: "cell message long dim" }, this.#others(entry));
      const text = value === null ? "" : kind === "time" ? formatTimeCell(value, 3) : printable(value);
      shown.width = Math.max(shown.width, text.length);
      const cell = make("span", { className: "cell" }, ...this.#highlight(name, text));
      if (name === message || name === level) cell.classList.add(name === level ? "level" : "message");
      else if (isPath(text)) cell.classList.add("path");
      // Beyond ASCII, a character may be wider than one column.
      const room = name === message ? MIN_MESSAGE_WIDTH * MESSAGE_LINES : MAX_COLUMN_WIDTH;
      if (text.length > room || /[^ -~]/.test(text)) cell.classList.add("long");
      return cell;
    });
    const line = make("div", { className: "line", role: "button", tabIndex: 0 }, ...cells);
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

  /** What a row with no message holds in the columns that are not shown. @param {Entry} entry */
  #others({ cells }) {
    const others = [...cells].filter(([name]) => !this.#columns.some(({ column }) => column.name === name));
    return printable(others.map(([name, value]) => `${name}=${value}`).join(" "));
  }
}
