// An opened row: every field, whole.

import { button, make } from "../dom.js";
import { printable } from "../format.js";
import { go } from "../state.js";
import { formatTimeCell } from "../time.js";
import { columnButton } from "./columns.js";
import { highlighter } from "./highlight.js";
import { filterButtons } from "./terms.js";

/** A search holds 16 KiB, and nobody filters by a whole stack trace. */
const MAX_FILTER_LENGTH = 1000;

/** @type {Record<string, string>} */
const ESCAPES = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f", 0: "\0" };

/**
 * A map of text, such as OpenTelemetry's attributes, is a field for each entry, named as a search names it.
 * @param {Column} column @param {string} value As `{'key':'value'}`.
 * @returns {{ column: Column, value: string }[]}
 */
function spread(column, value) {
  if (column.type.replace(/LowCardinality\(String\)/g, "String") !== "Map(String, String)") return [{ column, value }];
  /** @param {string} text */
  const unescape = (text) => text.replace(/\\(.)/gs, (_, letter) => ESCAPES[letter] ?? letter);
  return [...value.matchAll(/'((?:[^'\\]|\\.)*)':'((?:[^'\\]|\\.)*)'/gs)].map(([, key = "", text = ""]) => ({
    column: { name: `${column.name}.${unescape(key)}`, type: "String", kind: "text" },
    value: unescape(text),
  }));
}

/** @param {import("./search.js").Search} search @param {import("./search.js").Entry} entry */
export function details(search, { seq, fields: own }) {
  const highlight = highlighter(search.highlights);
  const present = own.flatMap(({ name, text, kind }) => spread(search.column(name) ?? { name, type: "", kind }, text));
  const keys = new Set(own.map(({ name }) => name));
  const fields = present.map(({ column, value }) => {
    const { name, type, kind } = column;
    const filters = kind !== "nested" && value.length <= MAX_FILTER_LENGTH ? filterButtons(column, value) : [];
    const text = kind === "time" ? formatTimeCell(value) : printable(value, Infinity);
    return make(
      "tr",
      {},
      make("td", { className: "tools" }, ...filters, keys.has(name) && columnButton(search.table, name)),
      make("th", { scope: "row", title: type }, printable(name)),
      make("td", { className: "value" }, ...highlight(name, text)),
    );
  });

  const copy = button("Copy as JSON", async () => {
    const members = present.map(({ column: { name, kind }, value }) => {
      const isBare = kind !== "text" && /^(-?\d+(\.\d+)?(e[+-]?\d+)?|true|false)$/.test(value);
      return `${JSON.stringify(name)}:${isBare ? value : JSON.stringify(value)}`;
    });
    await navigator.clipboard.writeText(`{${members.join(",")}}`);
    copy.textContent = "Copied";
  });
  // Browsers offer the clipboard only over TLS and on loopback.
  copy.hidden = !isSecureContext;
  const actions = make(
    "div",
    { className: "actions" },
    button("Show context", () => go({ context: seq })),
    copy,
  );
  return make("div", { className: "details" }, make("table", {}, ...fields), actions);
}
