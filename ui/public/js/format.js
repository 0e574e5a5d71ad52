// Numbers and text for people to read.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export function formatCount(number) {
  return whole.format(number);
}

/** @param {number} number */
export function formatShort(number) {
  return short.format(number);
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

/** @param {Answer} answer */
export function formatWork({ granulesRead, granulesTotal, milliseconds }) {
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
