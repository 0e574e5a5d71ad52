// Numbers and text for people to read.

const whole = new Intl.NumberFormat("en");

/** @param {number} number */
export function formatCount(number) {
  return whole.format(number);
}

/** @param {number} number */
export function formatShort(number) {
  return inDigits(3, "compact").format(number);
}

/** With every digit that tells it from another. @param {number} number */
export function formatExact(number) {
  return inDigits(
    Number.isSafeInteger(number) ? 16 : 15,
    isExtreme(Math.abs(number)) ? "scientific" : "standard",
  ).format(number);
}

/** The ticks of an axis, as briefly as leaves each its value. @param {number[]} ticks At even steps. */
export function formatTicks(ticks) {
  const step = Math.abs((ticks[1] ?? Infinity) - (ticks[0] ?? 0));
  /** @param {number} digits */
  const suffice = (digits) => ticks.every((tick) => Math.abs(Number(tick.toPrecision(digits)) - tick) < step / 100);
  let digits = 3;
  while (digits < 17 && !suffice(digits)) digits += 1;
  const largest = Math.max(...ticks.map(Math.abs));
  const format = inDigits(digits, isExtreme(largest) ? "scientific" : digits > 4 ? "standard" : "compact");
  // Adding up steps can leave a trace where zero should be.
  return ticks.map((tick) => (Math.abs(tick) < step / 100 && ticks.length > 1 ? "0" : format.format(tick)));
}

/** Whether its zeros would be too many to count. @param {number} size */
function isExtreme(size) {
  return size >= 1e16 || (size > 0 && size < 1e-6);
}

/** Making one takes longer than drawing a chart. @type {Map<string, Intl.NumberFormat>} */
const formats = new Map();

/** @param {number} digits @param {"standard" | "compact" | "scientific"} notation */
function inDigits(digits, notation) {
  const key = notation + digits;
  const format = formats.get(key) ?? new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits });
  formats.set(key, format);
  return format;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} total */
export function formatShare(part, total) {
  const percent = total && (100 * part) / total;
  return percent > 0 && percent < 0.1 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {{ granulesRead?: number, granulesTotal?: number, milliseconds: number }} work */
export function formatWork({ granulesRead = 0, granulesTotal = 0, milliseconds }) {
  const time = `${milliseconds < 100 ? milliseconds.toFixed(1) : formatCount(Math.round(milliseconds))} ms`;
  return granulesTotal > 0
    ? `Read ${formatCount(granulesRead)} of ${counted(granulesTotal, "granule")} in ${time}`
    : time;
}

/**
 * Control characters become their symbols, such as ␛. Laying out a very long text would stall the page.
 * @param {string} text
 */
export function printable(text, maxLength = 1000) {
  const shown = text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
  return shown
    .replaceAll("\r\n", "\n")
    .replace(/[\0-\x08\x0b-\x1f]/g, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)));
}

/** Whether it is like a class's name or a file's path, which its end tells from others. @param {string} text */
export function isPath(text) {
  return /^[a-z/][\w./$-]{20,}\w$/i.test(text) && /[./]/.test(text);
}
