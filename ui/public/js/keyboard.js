// Shortcuts. Each presses a control that is also on the page.

import { byId } from "./dom.js";
import { go, state } from "./state.js";

/** @param {number} step */
function moveAmongRows(step) {
  const scope = document.querySelector("dialog[open]") ?? byId("view");
  const lines = [.../** @type {NodeListOf<HTMLElement>} */ (scope.querySelectorAll(".row > .line"))];
  const current = lines.findIndex((line) => line.parentElement?.contains(document.activeElement));
  lines[current < 0 ? 0 : current + step]?.focus();
}

function showContext() {
  const row = document.activeElement?.closest(".row");
  if (row instanceof HTMLElement) go({ context: row.dataset["seq"] ?? "" });
}

/** @type {Record<string, () => void>} */
const EVERYWHERE = {
  "/": () => byId(state().tab === "sql" ? "statement" : "query").focus(),
  "?": () => byId("help").togglePopover(),
};

/** @type {Record<string, () => void>} */
const IN_LOGS = {
  j: () => moveAmongRows(1),
  k: () => moveAmongRows(-1),
  c: showContext,
  t: () => byId("range").click(),
  w: () => byId("ask-why").hidden || byId("ask-why").click(),
  l: () => byId("live").click(),
  p: () => byId("pause").click(),
};

export function startKeyboard() {
  byId("show-help", HTMLButtonElement).popoverTargetElement = byId("help");
  addEventListener("keydown", (event) => {
    if (!(event.target instanceof HTMLElement) || event.defaultPrevented) return;
    if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const act =
      EVERYWHERE[event.key] ??
      (byId("logs").hidden || byId("new-alert").matches("[open]") ? undefined : IN_LOGS[event.key]);
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
}
