// What the Patterns and Why views share: showing a pattern, and going from an entry to its rows.

import { button, make } from "../dom.js";
import { printable } from "../format.js";
import { go } from "../state.js";
import { narrowedBy } from "./terms.js";

const VARIABLE = "<*>";

/** @param {string} pattern @param {() => void} onclick */
export function patternButton(pattern, onclick) {
  const show = button("", onclick, "template");
  const pieces = printable(pattern).split(VARIABLE);
  show.append(...pieces.flatMap((piece, at) => (at > 0 ? [make("var", {}, VARIABLE), piece] : piece)));
  return show;
}

/** @param {string} term @param {Partial<import("../state.js").State>} [also] */
export function showRowsOf(term, also) {
  go({ q: narrowedBy(term), view: "", why: "", context: "", ...also });
}
