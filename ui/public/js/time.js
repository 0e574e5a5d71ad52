// Instants as text, in local time or in UTC as the URL says. An instant is in milliseconds since 1970.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {[letter: string, word: string, length: number][]} */
const UNITS = [
  ["w", "week", 7 * DAY],
  ["d", "day", DAY],
  ["h", "hour", HOUR],
  ["m", "minute", MINUTE],
  ["s", "second", SECOND],
  ["ms", "millisecond", 1],
];

let isUtc = false;

/** @param {boolean} wanted */
export function useUtc(wanted) {
  isUtc = wanted;
}

export function usesUtc() {
  return isUtc;
}

/** The page's zone, by its IANA name. */
export function zoneName() {
  return isUtc ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** As `2026-03-01T10:00:00.250Z`. @param {number} instant */
export function isoTime(instant) {
  return new Date(instant).toISOString();
}

/** How far the page's clock is ahead of UTC then. @param {number} instant */
export function zoneOffset(instant) {
  return isUtc ? 0 : Math.round(-new Date(instant).getTimezoneOffset() * MINUTE);
}

/** As `2026-03-01 10:00:00.250`. @param {number} instant */
export function formatTime(instant) {
  return isoTime(instant + zoneOffset(instant))
    .slice(0, -1)
    .replace("T", " ");
}

/** What `parseTime` reads as this instant. @param {number} instant */
export function editableTime(instant) {
  return formatTime(instant).replace(/\.000$/, "") + offsetIfRepeated(instant);
}

/** Tells the second pass of the hour that comes twice from the first. @param {number} instant */
function offsetIfRepeated(instant) {
  if (isUtc || Date.parse(formatTime(instant).replace(" ", "T")) === instant) return "";
  const offset = zoneOffset(instant);
  return `${offset < 0 ? "-" : "+"}${isoTime(Math.abs(offset)).slice(11, 16)}`;
}

/** A cell of a time column, with as many digits of its fraction as it has, up to `digits`. @param {string} cell @param {number} digits */
export function formatTimeCell(cell, digits) {
  return formatTime(Date.parse(cell)).slice(0, 19) + cell.slice(19, -1).slice(0, digits + 1);
}

/** A cell of a time column, so that no other instant has the same text. @param {string} cell */
export function formatWholeTime(cell) {
  return formatTimeCell(cell, 9) + offsetIfRepeated(Date.parse(cell));
}

/** Leaves out what the ends share, and fractions unless the span is short. @param {number} from @param {number} to */
export function formatSpan(from, to) {
  const length = to - from < 10 * SECOND && (from % SECOND || to % SECOND) ? 23 : 19;
  const [start, end] = [formatTime(from).slice(0, length), formatTime(to).slice(0, length)];
  return `${start} – ${end.startsWith(start.slice(0, 10)) ? end.slice(11) : end}`;
}

/**
 * Takes a date, or a date and a time. One with no `Z` or offset is in the page's zone.
 * @param {string} text
 */
export function parseTime(text) {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[T ]+(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) *(Z|UTC|[+-]\d\d:?\d\d)?)?$/i.exec(
    text.trim(),
  );
  const [, day = "", clock = "00:00", zone = isUtc ? "Z" : ""] = parts ?? [];
  const offset = zone.replace(/^(z|utc)$/i, "Z").replace(/(\d\d):?/, "$1:");
  const instant = Date.parse(`${day}T${clock.replace(/^\d:/, "0$&").replace(",", ".")}${offset}`);
  // `Date` would take 30 February for 2 March.
  if (!parts || Number.isNaN(instant) || !isoTime(Date.parse(day)).startsWith(day)) {
    throw new Error(`“${text}” is not a time. Write one as 2026-03-01 10:00:00`);
  }
  return instant;
}

/** As `15m` or `7d`. @param {string} text */
export function parseDuration(text) {
  const [, count, letter] = /^([1-9]\d{0,3})([a-z]+)$/.exec(text) ?? [];
  const unit = UNITS.find((unit) => unit[0] === letter);
  if (!unit) throw new Error(`“${text}” is not a time range. Write one as 90s, 15m, 1h, 7d or all`);
  return { length: Number(count) * unit[2], words: count === "1" ? unit[1] : `${count} ${unit[1]}s` };
}

/** In the largest unit that divides it. @param {number} length */
export function formatDuration(length) {
  const [, word, size] = UNITS.find((unit) => length % unit[2] === 0) ?? ["", "", 1];
  return length === size ? word : `${length / size} ${word}s`;
}
