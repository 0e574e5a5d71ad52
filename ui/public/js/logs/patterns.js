// The view of the kinds of message among all of a search's rows.

import { ask } from "../api.js";
import { iconButton, make } from "../dom.js";
import { counted, formatCount, formatShare, formatWork, printable } from "../format.js";
import { notice } from "../notices.js";
import { patternButton, showRowsOf } from "./findings.js";
import { levelOf } from "./levels.js";
import { nothingFound } from "./rows.js";
import { opposite, toggleTerm } from "./terms.js";

/** @param {import("./search.js").Search} search @param {AbortSignal} signal */
export async function patternsView(search, signal) {
  if (search.table.message === null) {
    const reason = make("p", {}, "The table has no text column named message, msg, body, log or the like.");
    return { content: notice("Patterns need a message", reason) };
  }
  /** @type {Patterns} */
  const { rows, distinct, patterns, terms, milliseconds } = await ask("/ui/api/patterns", search.question, signal);
  const work = `${counted(distinct, "pattern")} in ${formatWork({ milliseconds })}`;
  if (rows === 0) return { work, content: nothingFound(search) };

  const entries = patterns.map((pattern, at) => {
    const element = entry(pattern, terms[at] ?? "", rows);
    element.dataset["level"] = levelOf(search.table, pattern.level);
    return element;
  });
  const end =
    distinct > patterns.length &&
    make("p", { className: "end" }, `These are the ${patterns.length} commonest. Exclude some to see the others.`);
  return { work, content: make("div", { className: "patterns" }, ...entries, end) };
}

/** @param {Pattern} pattern @param {string} term @param {number} total */
function entry({ pattern, rows, sample }, term, total) {
  const show = patternButton(pattern, () => showRowsOf(term));
  show.title = `Show these rows${sample ? `, such as: ${printable(sample, 300)}` : ""}`;
  const share = make("span", { className: "share" }, formatShare(rows, total));
  share.style.setProperty("--share", `${(100 * rows) / total}%`);
  const exclude = iconButton("minus", "Exclude this pattern", () => toggleTerm(opposite(term)));
  return make(
    "div",
    { className: "pattern" },
    make("span", { className: "count" }, formatCount(rows)),
    share,
    show,
    exclude,
  );
}
