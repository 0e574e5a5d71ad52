// The controls that choose a range of time.

import { button, byId, onSubmit } from "../dom.js";
import { messageOf } from "../notices.js";
import { go } from "../state.js";
import { editableTime, isoTime, parseDuration, parseTime } from "../time.js";
import { ALL_TIME, rangeLabel } from "./range.js";

const PRESETS = ["5m", "15m", "1h", "3h", "12h", "24h", "7d", "30d"];

/** Past these, a year has more or fewer than four digits in some zone. */
const EARLIEST = Date.parse("0001-01-02");
const LATEST = Date.parse("9999-12-30");

const picker = byId("time-picker");
const from = byId("from", HTMLInputElement);
const to = byId("to", HTMLInputElement);
const mistake = byId("time-mistake");

/** @type {import("./range.js").Range | undefined} */
let shown;

/** @param {number} start @param {number} end */
export function goToSpan(start, end) {
  const [from, to] = [Math.floor(start), Math.ceil(end)].map((bound) =>
    isoTime(Math.min(Math.max(bound, EARLIEST), LATEST)),
  );
  go({ range: "", live: "", from, to });
}

/** @param {import("./search.js").Search} search */
export function showRange({ range, table }) {
  shown = range;
  byId("time").hidden = table.time === null;
  byId("range-label").textContent = rangeLabel(range);
}

/** Moves each end by a share of the range's length. @param {number} start @param {number} end */
function move(start, end) {
  if (!shown) return;
  const length = shown.to - shown.from;
  goToSpan(shown.from + start * length, shown.to + end * length);
}

/** @param {string} label @param {string} range */
function preset(label, range) {
  const choose = () => {
    picker.hidePopover();
    go({ range, from: "", to: "" }, true);
  };
  return button(label, choose, "quiet");
}

byId("earlier").onclick = () => move(-1, -1);
byId("later").onclick = () => move(1, 1);
byId("wider").onclick = () => move(-1, 1);
byId("presets").append(
  ...PRESETS.map((range) => preset(`Last ${parseDuration(range).words}`, range)),
  preset("All time", ALL_TIME),
);
picker.querySelector("button")?.setAttribute("autofocus", "");

picker.addEventListener("beforetoggle", ({ newState }) => {
  if (newState !== "open") return;
  const { bottom, right } = byId("time").getBoundingClientRect();
  picker.style.setProperty("--top", `${bottom + 6}px`);
  picker.style.setProperty("--right", `${innerWidth - right}px`);
  mistake.textContent = "";
  if (!shown) return;
  from.value = editableTime(shown.from);
  to.value = editableTime(shown.to);
});

onSubmit(byId("absolute", HTMLFormElement), () => {
  try {
    const [start, end] = [parseTime(from.value), parseTime(to.value)];
    if (start >= end) throw new Error("To must be later than From");
    picker.hidePopover();
    goToSpan(start, end);
  } catch (error) {
    mistake.textContent = messageOf(error);
  }
});
