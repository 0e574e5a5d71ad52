// The Saved button, and its dialog: open a team's search, or save the present one. Only a click changes anything.

import { Latest } from "../api.js";
import { button, byId, fill, iconButton, make, onSubmit, setBusy } from "../dom.js";
import { messageOf } from "../notices.js";
import { userName } from "../session.js";
import { go, state } from "../state.js";
import { listOf } from "./list.js";
import { dropSearch, isOnPresentTable, listSearches, presentSearch, saveSearch, stateOf } from "./searches.js";
import { summary } from "./summary.js";

/** @typedef {import("./searches.js").Saved} Saved */

const finder = make("input", {
  type: "search",
  ariaLabel: "Find a saved search",
  placeholder: "Find a saved search",
  autocomplete: "off",
  autofocus: true,
});
const list = make("div", { id: "saved-list" });
const name = make("input", { id: "saved-name", required: true, autocomplete: "off", placeholder: "Name" });
const present = make("div", { id: "saved-present" });
const form = make(
  "form",
  {},
  make("label", { htmlFor: name.id }, "Save this search as"),
  name,
  make("button", { className: "primary" }, "Save"),
  present,
);
const question = make("div", { id: "saved-question", className: "actions", role: "group", ariaLabel: "Confirm" });
const failure = make("p", { className: "failure", role: "alert" });
const outcome = make("p", { className: "dim", role: "status" });
const heading = make("h2", {}, "Saved searches");
const dialog = make("dialog", { id: "saved", ariaLabel: "Saved searches" });
const loads = new Latest();

/** @type {Saved[]} */
let searches = [];
let isChanging = false;

function draw() {
  fill(list, ...listOf(searches, finder.value, { open, replace, drop }));
}

async function load() {
  const signal = loads.start();
  setBusy(list, true);
  try {
    searches = await listSearches(signal);
    draw();
  } catch (error) {
    if (signal.aborted) return;
    failure.textContent ||= messageOf(error);
  }
  setBusy(list, false);
}

function clearMessages() {
  for (const message of [question, failure, outcome]) fill(message);
}

function show() {
  // Text that was typed with no Enter is then both on show and saved.
  go({});
  clearMessages();
  finder.value = name.value = "";
  form.hidden = !state().table;
  try {
    fill(present, ...summary(presentSearch("")));
  } catch (error) {
    fill(present, messageOf(error));
  }
  // The last list may have been for another table, and Enter would open its first.
  searches = [];
  fill(list);
  dialog.showModal();
  load();
}

/** @param {Saved} saved */
function open(saved) {
  dialog.close();
  go(stateOf(saved), true);
}

/** Runs a statement, says how it went, and lists what there is now. @param {() => Promise<void>} act @param {string} done */
async function perform(act, done) {
  if (isChanging) return;
  isChanging = true;
  const wasInQuestion = question.contains(document.activeElement);
  clearMessages();
  if (wasInQuestion) finder.focus();
  try {
    await act();
    outcome.textContent = done;
    finder.value = name.value = "";
  } catch (error) {
    failure.textContent = messageOf(error);
  }
  await load();
  isChanging = false;
}

/** @param {string} text @param {string} label @param {() => void} act */
function confirm(text, label, act) {
  const asker = document.activeElement;
  const cancel = button("Cancel", () => {
    clearMessages();
    if (asker instanceof HTMLElement) asker.focus();
  });
  clearMessages();
  fill(question, make("span", { role: "alert" }, text), cancel, button(label, act, "primary"));
  // So a second Enter does no harm.
  cancel.focus();
}

/** @param {Saved} saved */
function title({ name, owner }) {
  return `“${name}”${userName() && owner !== userName() ? `, which ${owner} saved,` : ""}`;
}

/** @param {Saved} saved */
function replace(saved) {
  const act = () => saveSearch(presentSearch(saved.name, saved.rowFilter), true);
  const team = saved.rowFilter && ` Users with the row filter ${saved.rowFilter} will see it.`;
  confirm(`Replace ${title(saved)} with the present search?${team}`, "Replace", () =>
    perform(act, `Replaced “${saved.name}”.`),
  );
}

/** @param {Saved} saved */
function drop(saved) {
  confirm(`Delete ${title(saved)} for everyone?`, "Delete", () =>
    perform(() => dropSearch(saved), `Deleted “${saved.name}”.`),
  );
}

/** The server refuses a name that is taken. The list, loaded anew, then shows whether this user may replace it. */
async function save() {
  const wanted = name.value.trim();
  await perform(() => saveSearch(presentSearch(wanted)), `Saved “${wanted}”.`);
  const taken = searches.find((saved) => saved.name === wanted && isOnPresentTable(saved));
  if (failure.textContent && taken?.canChange) replace(taken);
}

/** Down and Up move between the box and the searches. @param {KeyboardEvent} event */
function moveInList(event) {
  const stops = [finder, ...list.querySelectorAll("a")];
  const at = stops.findIndex((stop) => (stop.closest("li") ?? stop).contains(document.activeElement));
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (at < 0 || event.isComposing) return;
  if (step) stops[at + step]?.focus();
  else if (event.key === "Enter" && at === 0) stops[1]?.click();
  else return;
  event.preventDefault();
}

fill(
  dialog,
  make(
    "header",
    {},
    heading,
    iconButton("close", "Close", () => dialog.close()),
  ),
  finder,
  list,
  question,
  failure,
  outcome,
  form,
);
finder.oninput = draw;
dialog.onkeydown = moveInList;
dialog.onclose = () => loads.cancel();
onSubmit(form, save);
// Back would change the present search under the dialog.
addEventListener("popstate", () => dialog.close());
document.body.append(dialog);
byId("controls").append(
  Object.assign(button("Saved", show), { id: "show-saved", title: "Saved searches (s)", ariaHasPopup: "dialog" }),
);
