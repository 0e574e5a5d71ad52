// What the histogram and the SQL tab's chart have in common, on uPlot.

import { formatTicks } from "./format.js";
import { color } from "./theme.js";
import { DAY, MINUTE, SECOND, formatTime, usesUtc } from "./time.js";

const WHOLE_STEPS = Array.from({ length: 15 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
/** The widest that a digit is in the axes' font. */
const DIGIT_PIXELS = 7;

/** A chart of time that fills its holder. */
export class Chart {
  /** @type {import("uplot") | undefined} */
  #plot;

  /** @param {HTMLElement} holder */
  constructor(holder) {
    this.holder = holder;
    new ResizeObserver(() => {
      const { width, height } = this.#size();
      if (width > 0 && (width !== this.#plot?.width || height !== this.#plot.height))
        this.#plot?.setSize({ width, height });
    }).observe(holder);
  }

  #size() {
    return { width: this.holder.clientWidth, height: this.holder.clientHeight };
  }

  /**
   * @param {Omit<import("uplot").Options, "width" | "height">} options
   * @param {import("uplot").AlignedData} data
   */
  draw(options, data, { isCount = false } = {}) {
    const axis = { stroke: color("dim"), font: "11px system-ui, sans-serif", ticks: { show: false } };
    /** @type {import("uplot").Axis[]} */
    const axes = [
      {
        ...axis,
        size: 24,
        gap: 6,
        space: 90,
        grid: { show: false },
        values: (_, ticks, _axis, _space, step) => ticks.map((tick) => tickLabel(tick, step)),
      },
      {
        ...axis,
        size: (_, labels) =>
          Math.max(44, 14 + DIGIT_PIXELS * Math.max(0, ...(labels ?? []).map(({ length }) => length))),
        // A low chart still needs a second tick, to have a scale.
        space: (_plot, _axis, _least, _most, pixels) => Math.min(28, pixels / 2.5),
        grid: { stroke: color("line"), width: 1 },
        values: (_, ticks) => formatTicks(ticks),
        ...(isCount && { incrs: WHOLE_STEPS }),
      },
    ];
    const tzDate = usesUtc()
      ? { tzDate: (/** @type {number} */ instant) => uPlot.tzDate(new Date(instant), "Etc/UTC") }
      : {};
    this.#plot?.destroy();
    this.#plot = new uPlot(
      { ...this.#size(), ms: 1, padding: [8, 32, 0, 0], axes, ...tzDate, ...options },
      data,
      this.holder,
    );
  }
}

/** @param {number} instant @param {number} step The distance between ticks. */
function tickLabel(instant, step) {
  const text = formatTime(instant);
  if (step >= DAY || text.endsWith("00:00:00.000")) return text.slice(0, 10);
  return text.slice(11, step >= MINUTE ? 16 : step >= SECOND ? 19 : 23);
}
