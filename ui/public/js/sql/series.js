// A result as lines over time, if it is a time series.

import { Chart } from "../chart.js";
import { make } from "../dom.js";
import { printable } from "../format.js";
import { color } from "../theme.js";
import { formatTime, parseTime } from "../time.js";

/** As many as `theme.css` has colours for. */
const MAX_LINES = 8;

/**
 * A time series starts with a time and has numbers. Its other columns name the lines, and no line has two values at
 * one time.
 * @param {Answer} answer
 */
function linesOf({ columns, rows }) {
  const [time, ...others] = columns.map((column, at) => ({ ...column, at }));
  const numbers = others.filter(({ kind }) => kind === "number");
  const labels = others.filter(({ kind }) => kind !== "number");
  /** @type {Map<string, Map<number, number>>} */
  const lines = new Map();
  if (time?.kind !== "time" && time?.kind !== "date") return lines;
  for (const row of rows) {
    if (!row[0]) continue;
    const instant = time.kind === "date" ? parseTime(row[0]) : Date.parse(row[0]);
    for (const { name, at } of numbers) {
      const own = labels.length === 0 || numbers.length > 1 ? [name] : [];
      const label = [...labels.map(({ at }) => row[at] ?? "NULL"), ...own].join(" · ");
      const line = lines.get(label) ?? new Map();
      if (line.has(instant)) return new Map();
      lines.set(label, line.set(instant, Number(row[at] ?? NaN)));
    }
  }
  // Log rows, each with its own text, would make lines of one point.
  return [...lines.values()].filter((line) => line.size > 1).length * 2 > lines.size ? lines : new Map();
}

/** @param {HTMLElement} holder @param {Answer} answer */
export function appendChart(holder, answer) {
  /** @type {[string, Map<number, number>][]} */
  const all = [...linesOf(answer)];
  if (all.length === 0) return;
  /** @param {Map<number, number>} line */
  const size = (line) => [...line.values()].reduce((sum, value) => sum + (Math.abs(value) || 0), 0);
  const lines = all.length > MAX_LINES ? all.toSorted((a, b) => size(b[1]) - size(a[1])).slice(0, MAX_LINES) : all;
  const instants = [...new Set(lines.flatMap(([, line]) => [...line.keys()]))].sort((a, b) => a - b);

  const [plot, legend] = [make("div", { className: "plot" }), make("div")];
  const caption =
    all.length > MAX_LINES &&
    make("figcaption", { className: "dim" }, `The ${MAX_LINES} largest of ${all.length} lines`);
  holder.append(make("figure", { className: "series", ariaLabel: "Chart" }, plot, legend, caption));
  new Chart(plot).draw(
    {
      series: [
        { label: "Time", value: (_, instant) => (instant === null ? "--" : formatTime(instant)) },
        ...lines.map(([label], at) => ({
          label: printable(label, 60),
          stroke: color(`line-${at}`),
          width: 1.5,
          spanGaps: true,
        })),
      ],
      legend: { mount: (_, element) => legend.append(element) },
    },
    [
      instants,
      ...lines.map(([, line]) =>
        instants.map((instant) => (Number.isFinite(line.get(instant)) ? line.get(instant) : null)),
      ),
    ],
  );
}
