// The Live and Pause buttons, and the line that says what holds the tail up.

import { byId } from "../dom.js";
import { go, state } from "../state.js";

const live = byId("live");
const pause = byId("pause");
const trouble = byId("live-trouble");

/** It lasts until Resume, or until Live is switched off, whatever else changes. */
let paused = false;

export function isPaused() {
  return paused;
}

export function showLive() {
  const isOn = Boolean(state().live);
  paused &&= isOn;
  live.ariaPressed = String(isOn);
  live.classList.toggle("paused", paused);
  pause.hidden = !isOn;
  pause.textContent = paused ? "Resume" : "Pause";
  if (!isOn) showLiveTrouble();
}

export function showLiveTrouble(text = "") {
  // A screen reader would read the same text out again.
  if (trouble.textContent !== text) trouble.textContent = text;
  trouble.hidden = !text;
  live.classList.toggle("stalled", Boolean(text));
}

live.onclick = () => go(state().live ? { live: "" } : { live: "1", from: "", to: "", view: "" });
pause.onclick = () => {
  paused = !paused;
  go({});
};
