// What the Patterns and Why views share: showing a pattern, and going from an entry to its rows.

import { button, make } from "../dom.js";
import { printable } from "../format.js";
import { go } from "../state.js";
import { isApplied, toggleTerm } from "./terms.js";

const VARIABLE = "<*>";

/** @param {string} pattern @param {() => void} onclick */
export function patternButton(pattern, onclick) {
  const show = button("", onclick, "template");
  const pieces = printable(pattern).split(VARIABLE);
  show.append(...pieces.flatMap((piece, at) => (at > 0 ? [make("var", {}, VARIABLE), piece] : piece)));
  show.title = "Show these rows";
  return show;
}

/** A term that the search has already stays. @param {string} term @param {Partial<import("../state.js").State>} [also] */
export function showRowsOf(term, also) {
  const change = { view: "", why: "", ...also };
  if (isApplied(term)) go(change);
  else toggleTerm(term, change);
}
