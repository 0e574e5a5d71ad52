// The table's fields, each with the values that are most common among the search's rows.

import { Latest, findColumns, query } from "../api.js";
import { button, byId, fill, make, setBusy } from "../dom.js";
import { formatCount, formatShare, isPath, printable } from "../format.js";
import { messageOf } from "../notices.js";
import { quoteName } from "../quote.js";
import { state } from "../state.js";
import { formatTimeCell } from "../time.js";
import { columnButton } from "./columns.js";
import { filterButtons, isApplied, termFor, toggleTerm } from "./terms.js";

/** @typedef {import("./search.js").Search} Search */

const FIRST_VALUES = 5;
const MORE_VALUES = 20;
/** Each costs a query, so fields that may hold a value for every row wait for a click. */
const MAX_OPEN_AT_FIRST = 4;

const holder = byId("facets");
const filter = byId("field-filter", HTMLInputElement);

/** Elements outlive a search, so that they keep their focus and show the old values until the new ones come. */
class Facet {
  values = make("div", { className: "values" });
  tool = make("span");
  limit = FIRST_VALUES;

  /** @param {Column} column @param {boolean} isOpen */
  constructor(column, isOpen) {
    this.column = column;
    this.values.hidden = !isOpen;
    const heading = button(
      printable(column.name),
      () => {
        this.values.hidden = !this.values.hidden;
        heading.ariaExpanded = String(!this.values.hidden);
        this.load();
      },
      "name",
    );
    Object.assign(heading, { title: column.type, ariaExpanded: String(isOpen) });
    this.element = make(
      "section",
      { className: "facet", ariaLabel: column.name },
      make("header", {}, heading, this.tool),
      this.values,
    );
  }

  async load() {
    if (!current || this.values.hidden) return;
    const { search, total } = current;
    const name = quoteName(this.column.name);
    const sql = `SELECT ${name}, count() ${search.matches}\nGROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${this.limit + 1}`;
    try {
      const { rows } = await query(sql, search.signal);
      const showMore = () => {
        this.limit += MORE_VALUES;
        this.load();
      };
      const values = [...tally(rows.slice(0, this.limit))].map(([value, count]) => this.#value(value, count, total));
      fill(this.values, ...values, rows.length > this.limit && button("More", showMore, "more"));
    } catch (error) {
      if (!search.signal.aborted) fill(this.values, make("p", { className: "failure" }, messageOf(error)));
    }
  }

  /** @param {string} value @param {number} count @param {number} total */
  #value(value, count, total) {
    const { column } = this;
    const text = !value ? "(none)" : column.kind === "time" ? formatTimeCell(value) : printable(value, 200);
    const term = termFor(column, value);
    const label = button(text, () => toggleTerm(term), value ? "label" : "label dim");
    label.classList.toggle("path", isPath(text));
    Object.assign(label, {
      title: `${text}: ${formatShare(count, total)}`,
      disabled: column.kind === "nested",
      ariaPressed: String(isApplied(term)),
    });
    const tools = column.kind !== "nested" && make("span", { className: "tools" }, ...filterButtons(column, value));
    const element = make(
      "div",
      { className: "value" },
      label,
      tools,
      make("span", { className: "count" }, formatCount(count)),
    );
    element.style.setProperty("--share", `${Math.min(100, (100 * count) / total)}%`);
    return element;
  }
}

/** NULL and empty text count as one, as they do in a search. @param {Cell[][]} rows */
function tally(rows) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const [value, count] of rows) counts.set(value ?? "", (counts.get(value ?? "") ?? 0) + Number(count));
  return counts;
}

/** @type {Facet[]} */
let facets = [];
let facetsTable = "";
/** @type {Description | undefined} */
let described;
/** The columns that the filter has found beyond those that the table lists. @type {Column[]} */
let found = [];
const lookups = new Latest();
const more = make("p", { className: "dim" }, "The table has more fields. Type a name to find one.");
/** @type {{ search: Search, total: number } | undefined} */
let current;

/** @param {Description} table */
export function showFields(table) {
  const name = JSON.stringify([state().db, state().table]);
  const known = name === facetsTable ? facets : [];
  if (name !== facetsTable) found = [];
  described = table;
  const leading = [table.level, ...table.sources];
  /** @param {Column} column */
  const rank = ({ name, type }) =>
    leading.includes(name)
      ? leading.indexOf(name)
      : leading.length + Number(!type.startsWith("LowCardinality") && !/^(.*[._])?status(.?code)?$/i.test(name));
  const unlisted = found.filter(({ name }) => table.columns.every((column) => column.name !== name));
  const columns = [...table.columns.toSorted((a, b) => rank(a) - rank(b)), ...unlisted];
  facetsTable = name;
  facets = columns.map(
    (column, at) =>
      known.find((facet) => facet.column.name === column.name && facet.column.type === column.type) ??
      new Facet(column, at < MAX_OPEN_AT_FIRST && rank(column) <= leading.length),
  );
  for (const facet of facets) fill(facet.tool, columnButton(table, facet.column.name));
  if (facets.length !== known.length || facets.some((facet, at) => facet !== known[at])) {
    fill(holder, ...facets.map((facet) => facet.element), more);
  }
  applyFilter();
}

/** One at a time, so that they leave the server's cores to the next search. @param {Search} search @param {number} total */
export async function loadFacets(search, total) {
  current = { search, total };
  setBusy(holder, true);
  for (const facet of facets) if (current.search === search) await facet.load();
  if (!search.signal.aborted) setBusy(holder, false);
}

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  for (const { element, column } of facets) element.hidden = !column.name.toLowerCase().includes(wanted);
  more.hidden = !described?.hasMoreColumns || wanted !== "";
}

filter.oninput = async () => {
  applyFilter();
  if (!described?.hasMoreColumns) return;
  const [signal, table] = [lookups.start(), facetsTable];
  // What makes this fail makes the search fail too, which says why.
  const columns = await findColumns(described, filter.value.trim(), signal).catch(() => found);
  if (signal.aborted || table !== facetsTable) return;
  found = columns;
  showFields(described);
};
byId("show-fields").onclick = () => {
  byId("show-fields").ariaExpanded = String(byId("fields").classList.toggle("open"));
};
