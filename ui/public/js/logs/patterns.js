// The view of a search's most common message templates.

import { query } from "../api.js";
import { button, iconButton, make } from "../dom.js";
import { formatCount, formatShare, printable } from "../format.js";
import { notice } from "../notices.js";
import { quoteName } from "../quote.js";
import { levelOf } from "./levels.js";
import { nothingFound } from "./rows.js";
import { opposite, phrase, toggleTerm } from "./terms.js";

const MAX_PATTERNS = 100;
/** Every message counted must be decoded. */
const MAX_MESSAGES = 200_000;
const VARIABLE = "<*>";

/** @param {import("./search.js").Search} search @param {AbortSignal} signal */
export async function patternsView(search, signal) {
  const { message, level } = search.table;
  if (message === null) {
    return {
      content: notice(
        "Patterns need a message",
        make("p", {}, "The table has no text column named message, msg, body, log or the like."),
      ),
    };
  }
  const [text, grade] = [quoteName(message), level === null ? "" : quoteName(level)];
  const newest = `SELECT ${text}${grade && `, ${grade}`} ${search.matches}\n${search.order("DESC")} LIMIT ${MAX_MESSAGES}`;
  const levels = grade && `, min(${grade}), max(${grade})`;
  const sql = `SELECT logTemplate(${text}), count(), sum(count()) OVER ()${levels} FROM (${newest})\nGROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${MAX_PATTERNS}`;
  const answer = await query(sql, signal);
  const total = Number(answer.rows[0]?.[2] ?? 0);
  if (total === 0) return { answer, content: nothingFound(search) };

  const patterns = answer.rows.map(([template, count, , least, greatest]) => {
    const element = pattern(template ?? null, Number(count), total);
    element.dataset["level"] = least === greatest ? levelOf(search.table, least) : "other";
    return element;
  });
  const caption =
    total === MAX_MESSAGES &&
    make("p", { className: "end" }, `Counted among the newest ${formatCount(total)} rows that match.`);
  return { answer, content: make("div", { className: "patterns" }, caption, ...patterns) };
}

/** @param {Cell} template @param {number} count @param {number} total */
function pattern(template, count, total) {
  const term = template ? `_pattern:${phrase(template)}` : "-_pattern:*";
  const show = button("", () => toggleTerm(term, { view: "" }), "template");
  const pieces = printable(template || "(no message)").split(VARIABLE);
  show.append(...pieces.flatMap((piece, at) => (at > 0 ? [make("var", {}, VARIABLE), piece] : piece)));
  show.title = "Show these rows";
  const share = make("span", { className: "share" }, formatShare(count, total));
  share.style.setProperty("--share", `${(100 * count) / total}%`);
  const exclude = iconButton("minus", "Exclude this pattern", () => toggleTerm(opposite(term)));
  return make(
    "div",
    { className: "pattern" },
    make("span", { className: "count" }, formatCount(count)),
    share,
    show,
    exclude,
  );
}
