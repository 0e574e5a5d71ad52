// Shortcuts. Each presses a control that is also on the page.

import { byId } from "./dom.js";
import { focusResults } from "./focus.js";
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

/** Gives whether it was there to press. @param {HTMLElement | undefined} control */
function press(control) {
  if (!control || control.closest("[hidden]")) return false;
  control.click();
  return true;
}

/** What it opens gives the focus back to it on closing. @param {HTMLElement} control */
function open(control) {
  control.focus();
  press(control);
}

/** @param {number} at */
function chooseView(at) {
  const tab = byId("views").querySelectorAll("button")[at];
  if (tab) open(tab);
}

function findField() {
  if (!byId("fields").checkVisibility()) press(byId("show-fields"));
  byId("field-filter").focus();
}

/** @param {boolean} isTyping */
function escape(isTyping) {
  // The browser closes these.
  if (document.querySelector("dialog:modal, :popover-open")) return;
  if (!press(byId("cancel-search")) && !press(byId("cancel")) && isTyping) focusResults();
}

/** @typedef {Record<string, () => void>} Shortcuts */

/** @type {Shortcuts} */
const EVERYWHERE = {
  "/": () => byId(state().tab === "sql" ? "statement" : "query").focus(),
  "?": () => byId("help").togglePopover(),
};

/** @type {Shortcuts} */
const ON_A_ROW = { ArrowDown: () => moveAmongRows(1), ArrowUp: () => moveAmongRows(-1) };

/** These work in a row's context too. @type {Shortcuts} */
const AMONG_ROWS = { j: () => moveAmongRows(1), k: () => moveAmongRows(-1), c: showContext };

/** @type {Shortcuts} */
const IN_LOGS = {
  ...AMONG_ROWS,
  1: () => chooseView(0),
  2: () => chooseView(1),
  3: () => chooseView(2),
  4: () => chooseView(3),
  f: findField,
  s: () => open(byId("show-saved")),
  t: () => open(byId("range")),
  w: () => press(byId("ask-why")),
  l: () => press(byId("live")),
  p: () => press(byId("pause")),
};

/** @param {HTMLElement} focused @returns {Shortcuts} */
function shortcutsAt(focused) {
  const dialog = document.querySelector("dialog:modal");
  if (byId("logs").hidden || (dialog && dialog.id !== "context")) return EVERYWHERE;
  return { ...EVERYWHERE, ...(dialog ? AMONG_ROWS : IN_LOGS), ...(focused.matches(".line") && ON_A_ROW) };
}

export function startKeyboard() {
  byId("show-help", HTMLButtonElement).popoverTargetElement = byId("help");
  addEventListener("keydown", (event) => {
    if (!(event.target instanceof HTMLElement) || event.defaultPrevented || event.isComposing) return;
    const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (event.key === "Escape") return escape(isTyping);
    const act = shortcutsAt(event.target)[event.key];
    if (!act || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
}
