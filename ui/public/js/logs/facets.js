// The table's fields, each with the values that are most common among the search's rows.

import { Latest, findColumns } from "../api.js";
import { button, byId, fill, make, setBusy } from "../dom.js";
import { formatCount, formatShare, isPath, printable } from "../format.js";
import { messageOf } from "../notices.js";
import { tableKey } from "../state.js";
import { formatWholeTime } from "../time.js";
import { columnButton, markColumnButton, shownColumns } from "./columns.js";
import { findKeys, sampleKeys, withKeys } from "./keys.js";
import { filterButtons, hasTerm, isApplied, setLevelColumn, termFor, toggleTerm } from "./terms.js";
import { countValues } from "./values.js";

/** @typedef {import("./search.js").Search} Search */

const FIRST_VALUES = 5;
const MORE_VALUES = 20;
/** Each costs a query, so fields that may hold a value for every row wait for a click. */
const MAX_OPEN_AT_FIRST = 4;
/** These columns of the OpenTelemetry exporter's table say less than the keys of its maps, and so come after them. */
const BOOKKEEPING =
  /^((Resource|Scope)SchemaUrl|Scope(Name|Version)|(Resource|Scope|Log)Attributes|TraceFlags|SeverityNumber)$/;

const holder = byId("facets");
const filter = byId("field-filter", HTMLInputElement);

/** Elements outlive a search, so that they keep their focus and show the old values until the new ones come. */
class Facet {
  values = make("div", { className: "values" });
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
    this.tool = columnButton(column.name, () => described);
    Object.assign(heading, { title: column.type, ariaExpanded: String(isOpen) });
    this.element = make(
      "section",
      { className: "facet", ariaLabel: column.name },
      make("header", {}, heading, make("span", {}, this.tool)),
      this.values,
    );
  }

  async load() {
    if (!current || this.values.hidden) return;
    const { search, total } = current;
    try {
      const counts = await countValues(this.column.name, search.matches, this.limit + 1, search.signal);
      const showMore = () => {
        this.limit += MORE_VALUES;
        this.load();
      };
      const areSeveral = counts.reduce((sum, [, count]) => sum + count, 0) > total;
      const values = counts.slice(0, this.limit).map(([value, count]) => this.#value(value, count, total, areSeveral));
      fill(this.values, ...values, counts.length > this.limit && button("More", showMore, "more"));
    } catch (error) {
      if (!search.signal.aborted) fill(this.values, make("p", { className: "failure" }, messageOf(error)));
    }
  }

  /** @param {string} value @param {number} count @param {number} total @param {boolean} areSeveral In some row. */
  #value(value, count, total, areSeveral) {
    const { column } = this;
    const isInstant = column.kind === "time" && value.endsWith("Z");
    const text = !value ? "(none)" : isInstant ? formatWholeTime(value) : printable(value, 200);
    const term = termFor(column, value);
    const canFilter = hasTerm(column, value);
    const label = button(text, () => toggleTerm(term, areSeveral), value ? "label" : "label dim");
    label.classList.toggle("path", isPath(text));
    Object.assign(label, {
      title: `${text}: ${formatShare(count, total)}`,
      disabled: !canFilter,
      ariaPressed: String(isApplied(term)),
    });
    const tools = canFilter && make("span", { className: "tools" }, ...filterButtons(column, value, areSeveral));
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

/** @type {Facet[]} */
let facets = [];
let facetsTable = "";
/** @type {Description | undefined} */
let described;
/** The fields that the filter has found beyond those that the table lists. @type {Column[]} */
let found = [];
/** The keys of the search's newest rows. @type {Column[]} */
let sampled = [];
const lookups = new Latest();
const more = make("p", { className: "dim" }, "The table may have more fields. Type a name to find one.");
/** @type {{ search: Search, total: number } | undefined} */
let current;

/** @param {Description} table */
export function showFields(table) {
  const name = tableKey();
  const known = name === facetsTable ? facets : [];
  if (name !== facetsTable) [found, sampled, current] = [[], [], undefined];
  described = table;
  setLevelColumn(table.level);
  const leading = [table.level, ...table.sources];
  /** @param {Column} column */
  const rank = ({ name, type, isComputed }) => {
    if (leading.includes(name)) return leading.indexOf(name);
    const hasFewValues = type.startsWith("LowCardinality") || /^(.*[._])?status(.?code)?$/i.test(name);
    return leading.length + (isComputed || BOOKKEEPING.test(name) ? 2 : Number(!hasFewValues));
  };
  // A key whose values are on show stays, though the next search may have no row with it.
  const inUse = known.filter((facet) => facet.column.type === "" && !facet.values.hidden).map(({ column }) => column);
  const unlisted = [...found, ...sampled, ...inUse].toSorted((a, b) => a.name.localeCompare(b.name));
  // A JSON column's paths stand for it.
  const listed = table.columns.filter(({ type }) => !type.startsWith("JSON")).sort((a, b) => rank(a) - rank(b));
  const columns = withKeys(
    listed.filter((column) => rank(column) < leading.length + 2),
    unlisted,
  );
  columns.push(...listed.filter((column) => !columns.some((other) => other.name === column.name)));
  facetsTable = name;
  facets = columns.map(
    (column, at) =>
      known.find((facet) => facet.column.name === column.name && facet.column.type === column.type) ??
      new Facet(column, at < MAX_OPEN_AT_FIRST && column.type !== "" && rank(column) <= leading.length),
  );
  const shown = shownColumns(table);
  for (const { tool, column } of facets) markColumnButton(tool, column.name, shown);
  if (facets.length !== known.length || facets.some((facet, at) => facet !== known[at])) {
    fill(holder, ...facets.map((facet) => facet.element), more);
  }
  applyFilter();
}

/** One at a time, so that they leave the server's cores to the next search. @param {Search} search @param {number} total */
export async function loadFacets(search, total) {
  current = { search, total };
  setBusy(holder, true);
  for (const facet of facets) if (current?.search === search) await facet.load();
  if (current?.search === search) {
    // What makes this fail makes the facets fail too, which say why.
    const keys = await sampleKeys(search).catch(() => sampled);
    if (current?.search === search && described?.hasKeys) {
      sampled = keys;
      showFields(described);
    }
  }
  if (!search.signal.aborted) setBusy(holder, false);
}

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  for (const { element, column } of facets) element.hidden = !column.name.toLowerCase().includes(wanted);
  more.hidden = !(described?.hasMoreColumns || described?.hasKeys) || wanted !== "";
}

filter.oninput = async () => {
  applyFilter();
  if (!described?.hasMoreColumns && !described?.hasKeys) return;
  const [signal, table, piece] = [lookups.start(), facetsTable, filter.value.trim()];
  const lookup = [findColumns(described, piece, signal), current ? findKeys(current.search, piece, signal) : []];
  // What makes this fail makes the search fail too, which says why.
  const columns = await Promise.all(lookup).then(
    (lists) => lists.flat(),
    () => found,
  );
  if (signal.aborted || table !== facetsTable) return;
  found = columns;
  showFields(described);
};
byId("show-fields").onclick = () => {
  byId("show-fields").ariaExpanded = String(byId("fields").classList.toggle("open"));
};
