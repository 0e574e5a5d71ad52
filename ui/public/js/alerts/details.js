// One alert with its query and its history, or else the history of all.

import { change } from "../api.js";
import { button, make } from "../dom.js";
import { printable } from "../format.js";
import { messageOf } from "../notices.js";
import { quoteName } from "../quote.js";
import { go, refresh } from "../state.js";
import { SECOND, formatDuration } from "../time.js";
import { badge, entryList } from "./entries.js";
import { MAX_EVENTS } from "./listing.js";

/** @typedef {import("./listing.js").Alert} Alert @typedef {import("./listing.js").Entry} Entry */

/** @param {Alert} alert @param {Entry[]} active @param {Entry[]} history */
export function alertDetails(alert, active, history) {
  const { name, owner, state, error, database, query, everySeconds, forSeconds } = alert;
  const failure = make("p", { className: "failure", role: "alert" }, printable(error));
  const open = () => go({ tab: "sql", sql: query, db: database === "default" ? "" : database, table: "", view: "" });
  const wait = forSeconds > 0 ? `, and fires after ${formatSeconds(forSeconds)}` : "";
  return [
    make(
      "header",
      { className: "actions" },
      make("h2", {}, name),
      badge(state),
      make("span", { className: "gap" }),
      button("Open the query", open),
      dropButton(alert, failure),
    ),
    make("p", { className: "dim" }, `Runs as ${owner} every ${formatDuration(everySeconds * SECOND)}${wait}.`),
    failure,
    make("pre", {}, printable(query, Infinity)),
    ...(active.length > 0 ? [make("h3", {}, "Now"), entryList(active)] : []),
    ...historySection(history),
  ];
}

/** @param {Entry[]} history @param {Parameters<typeof entryList>[1]} [heading] */
export function historySection(history, heading) {
  const note = history.length === MAX_EVENTS && `The newest ${MAX_EVENTS}. The rest are in system.alert_history.`;
  return [make("h3", {}, "History"), entryList(history, heading), note && make("p", { className: "dim" }, note)];
}

/** @param {number} seconds */
function formatSeconds(seconds) {
  return formatDuration(seconds * SECOND).replace(/^\D/, "1 $&");
}

/** @param {Alert} alert @param {HTMLElement} failure */
function dropButton({ owner, name }, failure) {
  return button("Drop", () => {
    if (!confirm(`Drop the alert “${name}” of ${owner}? Whatever it has firing is resolved.`)) return;
    change(`DROP ALERT ${quoteName(owner)}.${quoteName(name)}`, "").then(
      refresh,
      (error) => (failure.textContent = messageOf(error)),
    );
  });
}
