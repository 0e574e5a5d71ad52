// The histogram, with its total and its legend. A drag or a click zooms in or, in the Why view, asks about that time.

import { Chart } from "../chart.js";
import { byId, fill, make } from "../dom.js";
import { counted, formatCount } from "../format.js";
import { color } from "../theme.js";
import { formatDuration, formatSpan } from "../time.js";
import { spanAt } from "./buckets.js";
import { isApplied, termFor, toggleTerm } from "./terms.js";
import { goToSpan } from "./time-picker.js";
import { askAbout, isAskingWhy, whySpan } from "./why-span.js";

/** @typedef {import("./buckets.js").Buckets} Buckets */

/** One error among a million rows must still show. */
const MIN_BAR_SHARE = 0.015;
const MIN_DRAG_PIXELS = 4;

const chart = new Chart(byId("histogram"));
const tooltip = make("div", { className: "tooltip", hidden: true });
const shade = make("div", { className: "why-span", hidden: true });

/** The time that the bars cover. */
let drawn = { from: 0, to: 1 };

export function shadeWhySpan() {
  shade.hidden = true;
  try {
    const span = isAskingWhy() && whySpan();
    if (!span) return;
    /** @param {number} instant */
    const percentAt = (instant) => 100 * Math.min(Math.max((instant - drawn.from) / (drawn.to - drawn.from), 0), 1);
    shade.style.inset = `0 ${100 - percentAt(span.to)}% 0 ${percentAt(span.from)}%`;
    shade.hidden = span.to <= drawn.from || span.from >= drawn.to;
  } catch {
    // The view says what is wrong with the span.
  }
}

/** @param {number} from @param {number} to */
function choose(from, to) {
  (isAskingWhy() ? askAbout : goToSpan)(from, to);
}

/** @param {import("./search.js").Search} search @param {Buckets} buckets */
export function drawHistogram(search, buckets) {
  const { range, table } = search;
  const level = search.column(table.level);
  byId("total").textContent = counted(buckets.total, "row");
  byId("span").textContent =
    table.time === null ? "" : `${formatSpan(range.from, range.to)}, by ${formatDuration(buckets.step)}`;
  fill(byId("legend"), ...buckets.series.map((series) => level && legendEntry(level, series)));
  chart.holder.style.visibility = "";
  chart.holder.hidden = table.time === null;
  if (table.time !== null) drawBars(buckets, level !== undefined);
}

export function clearHistogram() {
  for (const id of ["total", "span", "legend"]) fill(byId(id));
  chart.holder.style.visibility = "hidden";
}

/** @param {Column} column @param {import("./buckets.js").Series} series */
function legendEntry(column, { level, spellings, total }) {
  const terms = [...new Set([...spellings].map((spelling) => termFor(column, spelling)))].sort();
  const term = terms.length > 1 ? `(${terms.join(" OR ")})` : terms.join("");
  const properties = {
    className: "quiet",
    title: term,
    ariaPressed: String(isApplied(term)),
    onclick: () => toggleTerm(term),
  };
  return make("button", properties, ...swatch(level, total));
}

/** @param {string} level @param {number} count */
function swatch(level, count) {
  const dot = make("span", { className: "swatch" });
  dot.dataset["level"] = level;
  return [dot, `${level} `, make("b", {}, formatCount(count))];
}

/** @param {Buckets} buckets @param {boolean} hasLevels */
function drawBars({ spans, series }, hasLevels) {
  const highest = Math.max(1, ...spans.map((_, at) => series.reduce((sum, { counts }) => sum + (counts[at] ?? 0), 0)));
  let tops = spans.map(() => 0);
  const stacked = series.map(
    ({ counts }) =>
      (tops = counts.map((count, at) => (tops[at] ?? 0) + (count && Math.max(count, highest * MIN_BAR_SHARE)))),
  );
  const paths = uPlot.paths.bars?.({ size: [0.86, Infinity] });
  /** @param {import("uplot")} plot */
  const hovered = (plot) => spanAt(spans, plot.posToVal(plot.cursor.left ?? -1, "x"));

  /** @param {import("uplot")} plot */
  const showTooltip = (plot) => {
    const [at, left] = [hovered(plot), plot.cursor.left ?? -1];
    const span = spans[at];
    tooltip.hidden = left < 0 || !span;
    if (!span) return;
    const lines = series.map(({ level, counts }) =>
      make("div", {}, ...(hasLevels ? swatch(level, counts[at] ?? 0) : [counted(counts[at] ?? 0, "row")])),
    );
    fill(tooltip, make("div", { className: "dim" }, formatSpan(span.from, span.to)), ...lines);
    tooltip.style.left = `${left}px`;
    tooltip.classList.toggle("flipped", left > plot.over.clientWidth / 2);
  };

  /** @param {import("uplot")} plot */
  const ready = (plot) => {
    plot.over.append(make("div", { className: "why-veil" }, shade), tooltip);
    plot.over.onclick = () => {
      const span = spans[hovered(plot)];
      if (span) choose(span.from, span.to);
    };
  };

  /** @param {import("uplot")} plot */
  const endDrag = (plot) => {
    const { left, width } = plot.select;
    if (width === 0) return;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    choose(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  };

  tooltip.hidden = true;
  drawn = { from: spans[0]?.from ?? 0, to: spans.at(-1)?.to ?? 1 };
  shadeWhySpan();
  // Each series is drawn from the axis up, so the tallest goes first.
  const bars = series.map(({ level }) => ({
    paths,
    fill: color(hasLevels ? level : "info"),
    width: 0,
    points: { show: false },
  }));
  chart.draw(
    {
      series: [{}, ...bars.reverse()],
      scales: {
        x: { range: () => [drawn.from, drawn.to] },
        y: { range: () => [0, Math.max(highest, ...tops)] },
      },
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: true, y: false, setScale: false, dist: MIN_DRAG_PIXELS },
      },
      hooks: { ready: [ready], setCursor: [showTooltip], setSelect: [endDrag] },
    },
    [spans.map(({ from, to }) => (from + to) / 2), ...stacked.reverse()],
    { isCount: true },
  );
}
