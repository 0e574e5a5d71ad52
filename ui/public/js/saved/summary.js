// What a saved search holds, in a line or two.

import { make } from "../dom.js";
import { printable } from "../format.js";
import { ALL_TIME } from "../logs/range.js";
import { formatSpan, formatTime, parseDuration, parseTime } from "../time.js";
import { stateOf } from "./searches.js";

const MAX_SHOWN_LENGTH = 300;

/** @param {{ range: string, from: string, to: string }} times */
function rangeInWords({ range, from, to }) {
  try {
    if (range === ALL_TIME) return "All time";
    if (from && to) return formatSpan(parseTime(from), parseTime(to));
    if (from || to) return `${from ? "From" : "Until"} ${formatTime(parseTime(from || to)).slice(0, 19)}`;
    return `Last ${parseDuration(range || "1h").words}`;
  } catch {
    // SQL can store any parameters. Opening the search says what is wrong with them.
    return "Unknown time range";
  }
}

/** @param {import("./searches.js").Draft} draft @param {(string | false)[]} notes */
export function summary(draft, ...notes) {
  const shown = stateOf(draft);
  const [from = "", to = ""] = shown.why.split("/");
  const facts = [
    shown.db ? `${shown.db}.${shown.table}` : shown.table,
    rangeInWords(shown),
    shown.view &&
      `${shown.view} view${shown.view === "why" && shown.why ? ` of ${rangeInWords({ range: "", from, to })}` : ""}`,
    shown.col.length > 0 && `columns ${shown.col.join(", ")}`,
    ...notes,
  ];
  return [
    shown.q ? make("code", {}, printable(shown.q, MAX_SHOWN_LENGTH)) : make("span", {}, "Every row"),
    make("span", { className: "dim" }, printable(facts.filter(Boolean).join(" · "))),
  ];
}
