// Cuts a text that is too long for the list, such as a stack trace, so that its match shows.

import { printable } from "../format.js";

/** @typedef {import("./highlight.js").Match} Match */

/** How many lines of a message the list shows. */
export const MESSAGE_LINES = 3;
/** Lines break between words, and so are seldom full. */
const USUAL_FILL = 0.8;
/** In characters: more than the list shows of an excerpt on any screen. */
const MAX_EXCERPT = 600;

/** At most how many columns it takes. @param {string} character */
function widthOf(character) {
  return character === "\t" ? 8 : character < "\u1100" ? 1 : 2;
}

/** How much of a text surely shows in so many lines. @param {string} text @param {number} lines @param {number} width */
function fitting(text, lines, width) {
  let [length, line, column] = [0, 1, 0];
  for (const character of text) {
    column += widthOf(character);
    if (character === "\n" || column > width * USUAL_FILL) [line, column] = [line + 1, 0];
    if (line > lines) break;
    length += character.length;
  }
  return length;
}

/** The match's line, from a little before the match. @param {string} text @param {Match} match @param {number} width */
export function around(text, { start }, width) {
  const before = text.slice(Math.max(0, start - MAX_EXCERPT), start);
  const line = [...before.slice(before.lastIndexOf("\n") + 1).trimStart()];
  const lead = line.slice(Math.max(0, line.length - Math.floor(width / 2))).join("");
  return printable(`… ${lead}${text.slice(start, start + MAX_EXCERPT).split(/\r?\n/, 1)[0]}`);
}

/**
 * The message's start, and then a match that the list would hide. Nothing if each needle shows as it is.
 * @param {string} message @param {Match[]} matches The first of each needle, in order.
 * @param {number} width The characters in a line.
 */
export function excerpt(message, matches, width) {
  if (matches.length === 0) return undefined;
  const shown = fitting(message, MESSAGE_LINES, width);
  const hidden = matches.find(({ start, end }) => end > shown && start > fitting(message, 1, width));
  if (!hidden) return undefined;
  const lineStart = message.lastIndexOf("\n", hidden.start);
  const headLength = Math.min(fitting(message, MESSAGE_LINES - 1, width), lineStart < 0 ? hidden.start : lineStart);
  return `${printable(message.slice(0, headLength).trimEnd())}\n${around(message, hidden, width)}`;
}
