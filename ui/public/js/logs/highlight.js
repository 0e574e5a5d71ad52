// Marks the text that made a row match.

import { make } from "../dom.js";

/**
 * @param {Needle[]} needles
 * @returns {(column: string, text: string) => (string | Node)[]}
 */
export function highlighter(needles) {
  /** @type {Map<string | null, RegExp>} */
  const patterns = new Map();
  // Where one needle starts another, the longer must be tried first.
  const longestFirst = needles.toSorted((a, b) => b.text.length - a.text.length);
  for (const column of new Set(needles.map((needle) => needle.column))) {
    const sources = longestFirst.filter((needle) => [column, null].includes(needle.column)).map(source);
    patterns.set(column, new RegExp(`(${sources.join("|")})`, "iu"));
  }
  return (column, text) => {
    const pattern = patterns.get(column) ?? patterns.get(null);
    return pattern ? text.split(pattern).map((piece, at) => (at % 2 ? make("mark", {}, piece) : piece)) : [text];
  };
}

/** @typedef {{ start: number, end: number }} Match */

/**
 * @param {Needle[]} needles
 * @returns {(column: string, text: string) => Match[]} Gives the first match of each needle, in order.
 */
export function matchFinder(needles) {
  const patterns = needles.map((needle) => ({ own: needle.column, pattern: new RegExp(source(needle), "iu") }));
  return (column, text) =>
    patterns
      .flatMap(({ own, pattern }) => {
        const found = (own === null || own === column) && pattern.exec(text);
        return found ? { start: found.index, end: found.index + found[0].length } : [];
      })
      .sort((a, b) => a.start - b.start);
}

/** @param {Needle} needle */
function source({ text, startsWord, endsWord }) {
  const literal = text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return `${startsWord ? "(?<![a-z0-9])" : ""}${literal}${endsWord ? "(?![a-z0-9])" : ""}`;
}
