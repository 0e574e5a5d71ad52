// A result as a table, which grows as it is scrolled.

import { make, whenNear } from "../dom.js";
import { printable } from "../format.js";
import { formatWholeTime } from "../time.js";

const STEP_ROWS = 200;

/** @param {HTMLElement} holder @param {Answer} answer */
export function appendTable(holder, { columns, rows }) {
  const headings = columns.map(({ name, type, kind }) =>
    make("th", { scope: "col", className: kind }, printable(name, 200), make("small", { className: "dim" }, type)),
  );
  const [body, end] = [
    make("tbody"),
    make("div", { className: "end" }, rows.length === 0 && "The result has no rows."),
  ];
  holder.append(make("table", { className: "result" }, make("thead", {}, make("tr", {}, ...headings)), body), end);

  const grow = () => {
    const next = rows.slice(body.rows.length, body.rows.length + STEP_ROWS);
    body.append(...next.map((row) => make("tr", {}, ...columns.map((column, at) => cell(column, row[at] ?? null)))));
    if (body.rows.length < rows.length) whenNear(end, grow);
  };
  grow();
}

/** @param {Column} column @param {Cell} value */
function cell({ kind }, value) {
  if (value === null) return make("td", { className: `${kind} null` }, "NULL");
  return make("td", { className: kind }, kind === "time" ? formatWholeTime(value) : printable(value, 10_000));
}
