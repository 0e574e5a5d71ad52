// Writing the search language, for filters that are clicked or completed.

import { iconButton } from "../dom.js";
import { printable } from "../format.js";
import { go, intended, state } from "../state.js";
import { demands, withTerm, withoutTerm } from "./choices.js";
import { holdsKeys } from "./keys.js";

/** A search holds 16 KiB. */
const MAX_VALUE_BYTES = 12_000;

/** The column that `level:` means. */
let levelColumn = "level";

/** @param {string | null} name */
export function setLevelColumn(name) {
  levelColumn = name ?? "level";
}

/** @param {string} name */
export function fieldName(name) {
  return name.replace(/^[\d.-]|[^\p{L}\p{N}_.@-]/gu, "\\$&");
}

/** @param {string} text */
export function phrase(text) {
  return `"${text.replace(/[\\"]/g, "\\$&")}"`;
}

/**
 * Quotes make a match exact. In the message they find a phrase, and `"007"` finds the number 7 too, so those need `=`.
 * @param {Column} column @param {string} value
 */
export function valueOf(column, value) {
  const isNumber = /^-?(0|[1-9]\d*)(\.\d*[1-9])?(e-?\d+)?$/.test(value);
  if (column.kind === "number" && isNumber) return value;
  const mayPassForNumber = (column.kind === "number" || column.type === "") && /^[+-]?[\d.]+$/.test(value);
  return column.isMessage || (mayPassForNumber && !isNumber) ? `=${phrase(value)}` : phrase(value);
}

/**
 * The term for the rows with this value. NULL and empty text are both no value. An array's values are its items, and
 * a map's are its keys.
 * @param {Column} column @param {Cell} value
 */
export function termFor(column, value) {
  if (!value) return `-${fieldName(column.name)}:*`;
  if (holdsKeys(column)) return `${fieldName(`${column.name}.${value}`)}:*`;
  return `${fieldName(column.name)}:${valueOf(column, value)}`;
}

/** Whether `termFor` can name this value of a facet. @param {Column} column @param {string} value */
export function hasTerm(column, value) {
  const isFlat = column.kind !== "nested" || holdsKeys(column) || /^Array\((?!Array|Map|Tuple|JSON)/.test(column.type);
  return isFlat && new Blob([phrase(value)]).size <= MAX_VALUE_BYTES;
}

/** @param {string} term */
export function opposite(term) {
  return term.startsWith("-") ? term.slice(1) : `-${term}`;
}

/** Whether the URL's search demands this term. @param {string} term */
export function isApplied(term) {
  return demands(state().q, term, levelColumn);
}

/**
 * Narrows the search by a term, in place of its opposite and of another value of its field. A term that is applied
 * already is taken out. One that has only been typed stays, as its button does not show as pressed.
 * @param {string} term
 * @param {boolean} areSeveral A row may have several values of the field, so another one stays.
 */
export function toggleTerm(term, areSeveral = false) {
  const { q } = intended();
  go({
    q: isApplied(term) ? withoutTerm(q, term, levelColumn) : withTerm(q, term, levelColumn, areSeveral),
    context: "",
  });
}

/** The search for the present rows that have this term. The field's other values stay, as they chose those rows. @param {string} term */
export function narrowedBy(term) {
  return withTerm(intended().q, term, levelColumn, true);
}

/** @param {Column} column @param {Cell} value */
export function filterButtons(column, value, areSeveral = false) {
  const [term, label] = [termFor(column, value), `${column.name} ${value ? printable(value, 80) : "(none)"}`];
  return [
    iconButton("plus", `Include ${label}`, () => toggleTerm(term, areSeveral)),
    iconButton("minus", `Exclude ${label}`, () => toggleTerm(opposite(term))),
  ];
}
