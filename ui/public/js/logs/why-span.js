// The stretch of time that the Why view asks about, and the controls beside the histogram that choose it.

import { byId } from "../dom.js";
import { go, state } from "../state.js";
import { isoTime, parseTime } from "../time.js";

const ask = byId("ask-why");
const clear = byId("clear-why");

export function isAskingWhy() {
  return state().view === "why";
}

/** The span that the URL names. Without one, the view asks about the whole range. */
export function whySpan() {
  const { why } = state();
  if (!why) return undefined;
  const [from = NaN, to = NaN, ...rest] = why.split("/").map(parseTime);
  if (from < to && rest.length === 0) return { from, to };
  throw new Error(`“${why}” is not a span of time. Write one as 2026-03-01T10:00:00Z/2026-03-01T10:10:00Z`);
}

/** @param {number} from @param {number} to */
export function askAbout(from, to) {
  go({ why: `${isoTime(Math.floor(from))}/${isoTime(Math.ceil(to))}` });
}

/** @param {Description} table */
export function showWhyControls({ time }) {
  ask.hidden = time === null || isAskingWhy();
  byId("why-hint").hidden = time === null || !isAskingWhy() || state().why !== "";
  clear.hidden = !isAskingWhy() || state().why === "";
}

ask.onclick = () => {
  go({ view: "why", why: "", live: "" });
  byId("why-tab").focus();
};
clear.onclick = () => go({ why: "" });
