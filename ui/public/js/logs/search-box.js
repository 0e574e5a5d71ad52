// The search box: its list of completions, its mistakes, and the SQL that it became.

import { Latest } from "../api.js";
import { byId, fill, make, onSubmit } from "../dom.js";
import { go, state, takeTypedFrom } from "../state.js";
import { completions } from "./completion.js";

const input = byId("query", HTMLInputElement);
const list = byId("completions");
const mistake = byId("mistake");
const translated = byId("translated");
const lookups = new Latest();

/** @type {import("./search.js").Search | undefined} */
let search;
/** @type {import("./completion.js").Completion[]} */
let offered = [];
let selected = -1;

/** An input drops line breaks, which a pattern or a value may hold, so it shows their symbols. @param {string} text */
function onOneLine(text) {
  return text.replaceAll("\n", "␊").replaceAll("\r", "␍");
}

function isEdited() {
  return input.value.trim() !== onOneLine(state().q).trim();
}

/** Makes the box show the URL's search. */
export function showQuery() {
  if (isEdited()) input.value = onOneLine(state().q);
  close();
}

/** @param {import("./search.js").Search} latest */
export function showTranslation(latest) {
  search = latest;
  byId("translated-sql").textContent = latest.sql;
  translated.onclick = () => go({ tab: "sql", sql: latest.sql, view: "" });
  translated.hidden = false;
}

export function forgetTable() {
  search = undefined;
  translated.hidden = true;
  showMistake();
}

/** @param {import("./search.js").SearchMistake} [error] */
export function showMistake(error) {
  const [before, fault, after] = error?.pieces ?? [];
  fill(
    mistake,
    error && make("code", {}, before, make("mark", {}, fault || " "), after),
    error && make("p", {}, error.message),
  );
  mistake.hidden = !error;
  input.ariaInvalid = String(Boolean(error));
  if (!error) return;
  translated.hidden = true;
  search = error.unfiltered;
}

/** @param {typeof offered} found */
function offer(found, chosen = -1) {
  [offered, selected] = [found, chosen];
  const options = offered.map(({ label, hint }, at) =>
    make(
      "li",
      { id: `completion-${at}`, role: "option", ariaSelected: String(at === selected), onclick: () => accept(at) },
      make("code", {}, label),
      make("span", { className: "dim" }, hint),
    ),
  );
  fill(list, ...options);
  list.hidden = offered.length === 0;
  input.ariaExpanded = String(!list.hidden);
  input.setAttribute("aria-activedescendant", options[selected]?.id ?? "");
}

function close() {
  lookups.cancel();
  offer([]);
}

/** With nothing typed, every field is offered, but only if `isAsked`. */
function complete(isAsked = false) {
  close();
  const typed = input.value.slice(0, input.selectionStart ?? 0);
  if (!search || (!isAsked && /(^|[\s(-])$/.test(typed))) return;
  // Completion is a convenience. If its query fails, the search itself will say why.
  completions(search, typed, lookups.start()).then(offer, () => {});
}

/** @param {number} at */
function accept(at) {
  const [completion, caret] = [offered[at], input.selectionStart ?? 0];
  if (completion) input.setRangeText(onOneLine(completion.text), caret - completion.replaces, caret, "end");
  complete();
}

input.oninput = () => complete();
input.onblur = close;
input.onclick = close;
// The box must keep the focus, or the list would close before the click.
list.onmousedown = (event) => event.preventDefault();
input.onkeydown = (event) => {
  const { key } = event;
  if (event.isComposing) return;
  if (key === "ArrowDown" && list.hidden) complete(true);
  else if (list.hidden) return;
  else if (key === "ArrowDown") offer(offered, (selected + 1) % offered.length);
  else if (key === "ArrowUp") offer(offered, selected < 1 ? offered.length - 1 : selected - 1);
  else if ((key === "Tab" && !event.shiftKey) || (key === "Enter" && selected >= 0)) accept(Math.max(selected, 0));
  else if (key === "Escape") close();
  else return void (["ArrowLeft", "ArrowRight", "Home", "End"].includes(key) && close());
  event.preventDefault();
};

takeTypedFrom(() =>
  isEdited() && !byId("logs").hidden ? { q: input.value.trim().replaceAll("␊", "\n").replaceAll("␍", "\r") } : {},
);
onSubmit(byId("search", HTMLFormElement), () => go({ context: "" }, true));
