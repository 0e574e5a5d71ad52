// Writing the search language, for filters that are clicked or completed.

import { iconButton } from "../dom.js";
import { printable } from "../format.js";
import { go, state } from "../state.js";

/** @param {string} name */
export function fieldName(name) {
  return name.replace(/^[\d.]|[^\p{L}\p{N}_.@]/gu, "\\$&");
}

/** @param {string} text */
export function phrase(text) {
  return `"${text.replace(/[\\"]/g, "\\$&")}"`;
}

/** Quotes make a match exact. @param {Column} column @param {string} value */
export function valueOf(column, value) {
  return column.kind === "number" ? value : phrase(value);
}

/** The term for the rows with this value. NULL and empty text are both no value. @param {Column} column @param {Cell} value */
export function termFor(column, value) {
  return value ? `${fieldName(column.name)}:${valueOf(column, value)}` : `-${fieldName(column.name)}:*`;
}

/** @param {string} term */
export function opposite(term) {
  return term.startsWith("-") ? term.slice(1) : `-${term}`;
}

/**
 * Cuts at the spaces that are outside quotes and brackets.
 * @param {string} query
 */
function outermost(query) {
  const pieces = [""];
  let depth = 0;
  for (const [token] of query.matchAll(/\\.|(?<=^|[\s(:[+-])(["'])(?:\\.|(?!\1)[^\\])*\1|./gs)) {
    depth += Number(token === "(") - Number(token === ")");
    if (depth === 0 && token.trim() === "") pieces.push("");
    else pieces[pieces.length - 1] += token;
  }
  return pieces.filter(Boolean);
}

/** Whether the URL's search demands this term. @param {string} term */
export function isApplied(term) {
  const pieces = outermost(state().q);
  return pieces.includes(term) && !pieces.some((piece) => ["AND", "OR", "NOT"].includes(piece));
}

/**
 * Narrows the search by a term, in place of its opposite. A term that is there already is taken out.
 * @param {string} term
 * @param {Partial<import("../state.js").State>} [also]
 */
export function toggleTerm(term, also) {
  const { q } = state();
  const pieces = outermost(q);
  let kept = pieces.includes("OR") ? `(${q.trim()})` : q.trim();
  if (isApplied(term) || isApplied(opposite(term))) {
    kept = pieces.filter((piece) => piece !== term && piece !== opposite(term)).join(" ");
  }
  go({ q: isApplied(term) ? kept : `${kept} ${term}`.trim(), context: "", ...also });
}

/** @param {Column} column @param {Cell} value */
export function filterButtons(column, value) {
  const [term, label] = [termFor(column, value), `${column.name} ${value ? printable(value, 80) : "(none)"}`];
  return [
    iconButton("plus", `Include ${label}`, () => toggleTerm(term)),
    iconButton("minus", `Exclude ${label}`, () => toggleTerm(opposite(term))),
  ];
}
