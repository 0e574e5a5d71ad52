// Draws a result as lines over time, if it is a time series.

import { Chart } from "../chart.js";
import { make } from "../dom.js";
import { counted, formatCount, formatExact, printable } from "../format.js";
import { color } from "../theme.js";
import { formatTime } from "../time.js";
import { silencesIn, slotOf } from "./gaps.js";
import { timeSeriesOf } from "./lines.js";
import { MAX_LINES, strokesOf } from "./strokes.js";

/** @typedef {import("./lines.js").Line} Line */

const byName = new Intl.Collator("en", { numeric: true });

/** @param {HTMLElement} holder @param {Answer} answer */
export function appendChart(holder, answer) {
  const series = timeSeriesOf(answer);
  if (!series) return;
  const { instants: ofRows, namedBy, isGrouped } = series;
  const slot = slotOf(inOrder(ofRows), isGrouped);
  // A cut takes one end off rows that are in order of time. From any others, it may take a point anywhere.
  const mayLackPoints = answer.isCutShort && !isOrdered(ofRows);
  if (answer.isCutShort && !mayLackPoints) {
    // Some lines would lack the time at which the cut falls.
    for (const { points } of series.lines) points.delete(ofRows.at(-1) ?? NaN);
  }
  const all = series.lines.filter(({ points }) => points.size > 0);
  const lines = largest(all).sort((a, b) => byName.compare(labelsOf(a, namedBy), labelsOf(b, namedBy)));
  for (const { points } of mayLackPoints ? [] : lines) {
    for (const instant of silencesIn(inOrder(points.keys()), slot)) points.set(instant, NaN);
  }

  const notes = [
    answer.isCutShort && make("strong", {}, `The result is cut at ${counted(answer.rows.length, "row")}. `),
    answer.isCutShort &&
      (mayLackPoints
        ? "They are not in order of time, so points are missing anywhere and no silence can be shown. Order by the time, or ask for fewer rows. "
        : `It goes on past this chart's ${(ofRows[0] ?? 0) < (ofRows.at(-1) ?? 0) ? "end" : "start"}${namedBy.some(Boolean) ? ", and may have more lines" : ""}. `),
    all.length > lines.length && `The ${lines.length} largest of ${formatCount(all.length)} lines`,
  ];
  const [plot, legend] = [make("div", { className: "plot" }), make("div")];
  const caption = notes.some(Boolean) && make("figcaption", { className: "dim" }, ...notes);
  holder.append(make("figure", { className: "series", ariaLabel: "Chart" }, caption, plot, legend));
  draw(new Chart(plot), legend, lines, strokesOf(lines, namedBy, answer));
}

/** @param {Iterable<number>} instants */
function inOrder(instants) {
  return [...new Set(instants)].sort((a, b) => a - b);
}

/** Either way. @param {number[]} instants */
function isOrdered(instants) {
  /** @param {number} sign */
  const runs = (sign) => instants.every((instant, at) => sign * (instant - (instants[at - 1] ?? instant)) >= 0);
  return runs(1) || runs(-1);
}

/** Without its own column's name, as columns keep the query's order. @param {Line} line @param {string[]} namedBy */
function labelsOf({ names }, namedBy) {
  return names.filter((_, at) => namedBy[at]).join(" ");
}

/** @param {Line[]} lines */
function largest(lines) {
  if (lines.length <= MAX_LINES) return lines;
  const sized = lines.map((line) => ({
    line,
    size: [...line.points.values()].reduce((sum, value) => sum + (Math.abs(value) || 0), 0),
  }));
  return sized
    .sort((a, b) => b.size - a.size)
    .slice(0, MAX_LINES)
    .map(({ line }) => line);
}

/** @param {Chart} chart @param {HTMLElement} legend @param {Line[]} lines @param {ReturnType<typeof strokesOf>} strokes */
function draw(chart, legend, lines, strokes) {
  const instants = inOrder(lines.flatMap(({ points }) => [...points.keys()]));
  // uPlot breaks a line at `null`, and draws it on past `undefined`.
  const values = lines.map(({ points }) =>
    instants.map((instant) => points.get(instant)).map((value) => (Number.isFinite(value ?? 0) ? value : null)),
  );
  /** @type {import("uplot").Series[]} */
  const series = strokes.map(({ colour, dash }, at) => {
    const alone = lonePoints(values[at] ?? []);
    return {
      label: printable(lines[at]?.names.join(" · ") ?? "", 60),
      stroke: color(colour),
      dash: dash.map((length) => length * devicePixelRatio),
      width: 2,
      points: { fill: color(colour), size: 5, filter: (_plot, _series, showsAll) => (showsAll ? null : alone) },
      value: (_, value) => (Number.isFinite(value) ? formatExact(value) : "--"),
    };
  });
  chart.draw(
    {
      series: [{ label: "Time", value: (_, instant) => (instant === null ? "--" : formatTime(instant)) }, ...series],
      scales: { y: { range: (_, least, most) => rangeOf(least, most) } },
      legend: {
        mount: (_, element) => legend.append(element),
        markers: { width: 3, dash: (_, at) => strokes[at - 1]?.border ?? "solid" },
      },
    },
    [instants, ...values],
  );
}

/**
 * uPlot draws large values that differ only in their last digits as flat, though a float tells them apart.
 * @param {number} least @param {number} most
 * @returns {import("uplot").Range.MinMax}
 */
function rangeOf(least, most) {
  // With every line hidden, uPlot gives `null`.
  if (!Number.isFinite(least)) return [null, null];
  const [spread, size] = [most - least, Math.abs(most)];
  const isSlight = spread < size * 1e-9 && spread > size * 1e-14;
  return isSlight ? [least - spread / 10, most + spread / 10] : uPlot.rangeNum(least, most, 0.1, true);
}

/** The positions of the points that no line leads to or from. @param {(number | null | undefined)[]} values */
function lonePoints(values) {
  const known = [...values.entries()].filter(([, value]) => value !== undefined);
  /** @param {number} at */
  const isPoint = (at) => typeof known[at]?.[1] === "number";
  return known.filter((_, at) => isPoint(at) && !isPoint(at - 1) && !isPoint(at + 1)).map(([position]) => position);
}
