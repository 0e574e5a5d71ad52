// An opened row: every field, whole.

import { button, make } from "../dom.js";
import { printable } from "../format.js";
import { go } from "../state.js";
import { formatWholeTime } from "../time.js";
import { columnButton, markColumnButton, shownColumns } from "./columns.js";
import { highlighter } from "./highlight.js";
import { idLink } from "./ids.js";
import { spread } from "./keys.js";
import { filterButtons } from "./terms.js";

/** A search holds 16 KiB, and nobody filters by a whole stack trace. */
const MAX_FILTER_LENGTH = 1000;

/** A long name then wraps between its words. @param {string} name */
function breakable(name) {
  return name.split(/(?<=[^._][._])/).flatMap((word, at) => (at > 0 ? [make("wbr"), word] : word));
}

/** @param {import("./search.js").Search} search @param {import("./search.js").Entry} entry */
export function details(search, { seq, fields: own }) {
  const highlight = highlighter(search.highlights);
  const present = spread(search.table, own);
  const fields = present.map(({ column, fullName, value }) => {
    const { name, type, kind } = column;
    const isShort = kind !== "nested" && value.length <= MAX_FILTER_LENGTH;
    const text = kind === "time" ? formatWholeTime(value) : printable(value, Infinity);
    const shown = highlight(name, text);
    const link = isShort && idLink(search, column, value);
    return make(
      "tr",
      {},
      make(
        "td",
        { className: "tools" },
        ...(isShort ? filterButtons(column, value) : []),
        markColumnButton(
          columnButton(name, () => search.table),
          name,
          shownColumns(search.table),
        ),
      ),
      make("th", { scope: "row", title: fullName === name ? type : fullName }, ...breakable(printable(name))),
      make("td", { className: "value" }, ...shown, link),
    );
  });

  const copy = button("Copy as JSON", async () => {
    const members = present.map(({ column: { kind }, fullName, value }) => {
      const isBare = kind !== "text" && /^(-?\d+(\.\d+)?(e[+-]?\d+)?|true|false)$/.test(value);
      return `${JSON.stringify(fullName)}:${isBare ? value : JSON.stringify(value)}`;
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
