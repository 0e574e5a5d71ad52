// The view of what is different about a stretch of time.

import { ask } from "../api.js";
import { button, make } from "../dom.js";
import { counted, formatCount, formatShort, formatWork, printable } from "../format.js";
import { notice } from "../notices.js";
import { formatSpan, isoTime } from "../time.js";
import { patternButton, showRowsOf } from "./findings.js";
import { whySpan } from "./why-span.js";

const LABELS = { new: "New", surged: "Surged", vanished: "Vanished", "over-represented": "Field" };
/** The others that say the same are counted. */
const MAX_NAMED_FIELDS = 4;

/** @param {import("./search.js").Search} search @param {AbortSignal} signal */
export async function whyView(search, signal) {
  if (search.table.time === null) {
    return { content: notice("This needs a time", make("p", {}, "The table has no DateTime column.")) };
  }
  const span = whySpan();
  const question = { ...search.question, ...(span && { from: isoTime(span.from), to: isoTime(span.to) }) };
  if (question.from === null) return { content: notice("Choose a time", howToChoose()) };
  /** @type {Changes | null} */
  const found = await ask("/ui/api/why", question, signal);
  if (found === null) {
    const reason = make("p", {}, "The table has no rows in the time just before this.");
    return { content: notice("There is nothing to compare with", reason, howToChoose()) };
  }
  const { changes, terms, milliseconds } = found;
  const entries = changes.map((change, at) => entry(change, terms[at] ?? "", found));
  const quiet = make("p", {}, "No pattern or field differs from the time before by more than chance would have it.");
  return {
    work: `Compared in ${formatWork({ milliseconds })}`,
    content: make(
      "div",
      { className: "changes" },
      summary(found, search.table.now),
      ...(entries.length > 0 ? entries : [notice("Nothing stands out", quiet)]),
    ),
  };
}

function howToChoose() {
  return make("p", {}, "Drag over a part of the histogram, to see how it differs from the time before it.");
}

/** @param {Changes} found @param {number} now */
function summary({ rows, expected, period, baseline }, now) {
  /** "Last hour" reaches into the future, for clocks that are fast. @param {Changes["period"]} span */
  const written = ({ from, to }) =>
    formatSpan(Date.parse(from), Date.parse(from) < now ? Math.min(Date.parse(to), now) : Date.parse(to));
  return make(
    "p",
    { className: "compared" },
    make("b", {}, counted(rows, "row")),
    ` in ${written(period)}. At the rate of ${written(baseline)} there would be ${formatCount(Math.round(expected))}.`,
  );
}

/** @param {Change} change @param {string} term @param {Changes} found */
function entry({ kind, change, what, rows, expected, sample, also }, term, { period, baseline }) {
  // What has vanished has its rows in the baseline, and the histogram then shows where they stop.
  const from = change === "vanished" ? baseline.from : period.from;
  const showRows = () => showRowsOf(term, { range: "", live: "", from, to: period.to });
  const show = kind === "pattern" ? patternButton(what, showRows) : button(printable(what), showRows, "template");
  show.title = "Show these rows";
  const element = make(
    "div",
    { className: "change" },
    make("span", { className: "what-happened" }, LABELS[change]),
    make("span", { className: "count" }, formatCount(rows)),
    make("span", { className: "expected" }, `expected ${formatExpected(expected)}`),
    make(
      "div",
      { className: "about" },
      show,
      sample ? make("div", { className: "sample" }, printable(sample, 300)) : false,
      also.length > 0 && sameAs(also),
    ),
  );
  element.dataset["change"] = change;
  return element;
}

/** @param {number} expected */
function formatExpected(expected) {
  return expected < 10 ? formatShort(Math.round(expected * 10) / 10) : formatCount(Math.round(expected));
}

/** @param {string[]} fields */
function sameAs(fields) {
  const named = fields.slice(0, MAX_NAMED_FIELDS).map((field) => printable(field, 80));
  const more = fields.length > named.length ? ` and ${fields.length - named.length} more` : "";
  return make("div", { className: "also", title: printable(fields.join("\n")) }, `Also ${named.join(", ")}${more}`);
}
