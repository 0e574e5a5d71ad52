// The lines before and after a row, from the same source and whatever the search.

import { Latest } from "../api.js";
import { button, byId, fill, make } from "../dom.js";
import { printable } from "../format.js";
import { failure } from "../notices.js";
import { quoteText, where } from "../quote.js";
import { go, state } from "../state.js";
import { keyColumn, spread } from "./keys.js";
import { RowList } from "./row-list.js";
import { termFor } from "./terms.js";

/** @typedef {import("./search.js").Search} Search @typedef {import("./search.js").Entry} Entry */

const STEP_ROWS = 30;

const dialog = byId("context", HTMLDialogElement);
const view = byId("context-view");
const loads = new Latest();

/** @type {RowList | undefined} */
let list;

byId("close-context").onclick = () => go({ context: "" });
dialog.oncancel = () => go({ context: "" });
dialog.onclick = ({ target }) => {
  if (target === dialog) go({ context: "" });
};

export function closeContext() {
  loads.cancel();
  dialog.close();
  list = undefined;
  fill(view);
}

export function redrawContext() {
  list?.redraw();
}

/**
 * Shows the context of the row that the URL names.
 * @param {Search} search
 * @param {string[]} ignored The source fields that may differ from the row's.
 */
export async function showContext(search, ignored = []) {
  const seq = state().context;
  if (!seq) return closeContext();
  const signal = loads.start();
  if (!dialog.open) dialog.showModal();
  dialog.ariaBusy = "true";
  try {
    const [entry] = /^\d{1,19}$/.test(seq)
      ? await search.entries(`${search.select} ${search.from} WHERE _seq = ${seq}`, signal)
      : [];
    if (!entry) throw new Error(`The table has no row number ${seq}. It may have expired or been deleted.`);
    await showAround(search, entry, ignored, signal);
  } catch (error) {
    if (!signal.aborted) fill(view, failure(error));
  }
  if (!signal.aborted) dialog.ariaBusy = "false";
}

/**
 * A row that names no source belongs with the others that name none.
 * @param {Description} table @param {Entry} entry
 */
function sourcesOf(table, { fields }) {
  const own = spread(table, fields).filter(({ isSource }) => isSource);
  /** @param {string} name @param {string} fullName @param {string} value */
  const source = (name, fullName, value) => {
    return { name, value, term: termFor(keyColumn(fullName), value) };
  };
  return own.length > 0
    ? own.map(({ column, fullName, value }) => source(column.name, fullName, value))
    : table.sources.map((name) => source(name, name, ""));
}

/** Keeps the first line in sight where it is, which a browser does not do at the very top. @param {() => void} change */
function keepingPlace(change) {
  const { top } = view.getBoundingClientRect();
  const read = [...view.querySelectorAll(".row")].find((row) => row.getBoundingClientRect().bottom > top);
  const before = read?.getBoundingClientRect().top ?? 0;
  change();
  if (read?.isConnected) view.scrollBy(0, read.getBoundingClientRect().top - before);
}

/** @param {Search} search @param {Entry} entry @param {string[]} ignored @param {AbortSignal} signal */
async function showAround(search, entry, ignored, signal) {
  const sources = sourcesOf(search.table, entry);
  const terms = sources.filter(({ name }) => !ignored.includes(name)).map(({ term }) => term);
  const isSameSource = terms.length > 0 && `search(${quoteText(terms.join(" "))})`;
  const switches = sources.map(({ name, value }) => {
    const others = ignored.filter((other) => other !== name);
    const onchange = () => showContext(search, ignored.includes(name) ? others : [...others, name]);
    const box = make("input", { type: "checkbox", checked: !ignored.includes(name), onchange });
    return make("label", {}, box, printable(`${name}: ${value || "(none)"}`, 80));
  });
  fill(byId("context-sources"), ...switches);

  const rows = new RowList(search);
  /** The button that loads one more step, and the function behind it. @param {string} label @param {"ASC" | "DESC"} direction */
  const side = (label, direction) => {
    let edge = entry;
    const load = async () => {
      more.disabled = true;
      const conditions = where(isSameSource, search.beyond(edge, direction));
      const found = await search.entries(
        `${search.select} ${search.from}${conditions}\n${search.order(direction)} LIMIT ${STEP_ROWS}`,
        signal,
      );
      edge = found.at(-1) ?? edge;
      if (direction === "DESC") keepingPlace(() => rows.add(found.toReversed(), "prepend"));
      else rows.add(found, "append");
      more.disabled = found.length < STEP_ROWS;
      if (more.disabled) more.textContent = `No ${label.toLowerCase()}`;
    };
    const more = button(label, () => load().catch((error) => signal.aborted || fill(view, failure(error))));
    return { load, element: make("div", { className: "end" }, more) };
  };

  const [anchor] = rows.add([entry], "append");
  const [before, after] = [side("Earlier lines", "DESC"), side("Later lines", "ASC")];
  await Promise.all([before.load(), after.load()]);
  list = rows;
  fill(view, before.element, rows.element, after.element);
  anchor?.classList.add("anchor");
  anchor?.scrollIntoView({ block: "center" });
  anchor?.querySelector("div")?.focus({ preventScroll: true });
}
