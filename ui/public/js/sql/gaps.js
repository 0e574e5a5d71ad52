// Finds where a line has no data, so that it is not drawn across a silence.

import { DAY, HOUR, MINUTE, SECOND } from "../time.js";

const YEAR = 365.25 * DAY;

/** The lengths of slot that people count by, from the longest, and by how much the calendar may make each differ. */
const USUAL_SLOTS = [
  ...[YEAR, YEAR / 4, YEAR / 12].map((length) => ({ length, slack: 3.5 * DAY })),
  ...[7 * DAY, DAY].map((length) => ({ length, slack: HOUR })),
  ...[HOUR, ...[30, 15, 10, 5, 1].flatMap((count) => [count * MINUTE, count * SECOND]), 100, 10, 1]
    .sort((a, b) => b - a)
    .map((length) => ({ length, slack: 0 })),
];

/** So many equal steps in a row are no chance. */
const STEADY_STEPS = 3;
/** Among times that come at random, one step in a thousand is this many times the median. */
const SILENT_STEPS = 10;

/** @param {number[]} instants In order, and all different. */
function stepsOf(instants) {
  return instants.slice(1).map((instant, at) => instant - (instants[at] ?? instant));
}

/**
 * The length of the slots that these instants start, if they are spaced like the starts of slots.
 * @param {number[]} instants In order, and all different.
 * @param {boolean} isGrouped Whether the query grouped by them. If not, whole seconds are just a clock's precision.
 */
export function slotOf(instants, isGrouped) {
  const steps = stepsOf(instants);
  /** @param {number} step @param {number} length */
  const misfit = (step, length) => Math.abs(step - Math.max(1, Math.round(step / length)) * length);
  const usual = USUAL_SLOTS.find(({ length, slack }) => steps.every((step) => misfit(step, length) <= slack));
  const median = medianOf(steps);
  // Any length shows itself by being repeated. A change of summer time moves the odd slot of several hours by one.
  const misfits = steps.filter((step) => misfit(step, median) > 0);
  const isSteady =
    steps.filter((step) => step === median).length >= STEADY_STEPS &&
    misfits.length <= 1 + steps.length / 100 &&
    misfits.every((step) => misfit(step, median) === HOUR);
  const length = isSteady ? median : usual?.length;
  return length && (isGrouped || length >= MINUTE) ? length : undefined;
}

/** @param {number[]} numbers */
function medianOf(numbers) {
  return numbers.toSorted((a, b) => a - b)[(numbers.length - 1) >> 1] ?? Infinity;
}

/**
 * An instant within each silence of a line: an empty slot or, with no slots, a step far longer than its usual one.
 * @param {number[]} instants Of the line's points, in order.
 * @param {number | undefined} slot
 */
export function silencesIn(instants, slot) {
  const steps = stepsOf(instants);
  const longest = slot ? 1.5 * slot : SILENT_STEPS * medianOf(steps);
  return steps.flatMap((step, at) => (step > longest ? (instants[at] ?? 0) + (slot ?? step / 2) : []));
}
