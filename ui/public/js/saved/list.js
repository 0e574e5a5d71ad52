// The saved searches that match what has been typed, each with what this user may do to it.

import { button, make } from "../dom.js";
import { formatCount } from "../format.js";
import { userName } from "../session.js";
import { urlWith } from "../state.js";
import { formatTimeCell } from "../time.js";
import { isOnPresentTable, stateOf } from "./searches.js";
import { summary } from "./summary.js";

/** @typedef {import("./searches.js").Saved} Saved */
/** @typedef {Record<"open" | "replace" | "drop", (saved: Saved) => void>} Actions */

const MAX_LISTED = 200;
const byName = new Intl.Collator(undefined, { numeric: true });

/** Those on the present table come first. @param {Saved[]} all @param {string} typed @param {Actions} actions */
export function listOf(all, typed, actions) {
  const words = typed.toLowerCase().split(/\s+/);
  const found = all.filter(({ name, search, database, table, owner }) => {
    const text = `${name} ${search} ${database}.${table} ${owner}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const here = new Set(found.filter(isOnPresentTable));
  found.sort((a, b) => Number(here.has(b)) - Number(here.has(a)) || byName.compare(a.name, b.name));
  return [
    make("ul", {}, ...found.slice(0, MAX_LISTED).map((saved) => entry(saved, actions))),
    make("p", { className: "end", role: "status" }, ending(all.length, found.length)),
  ];
}

/** @param {number} total @param {number} found */
function ending(total, found) {
  if (total === 0) return "Nobody on your team has saved a search yet.";
  if (found === 0) return "No saved search has these words.";
  return found > MAX_LISTED ? `Type to find the other ${formatCount(found - MAX_LISTED)}.` : "";
}

/** @param {Saved} saved @param {Actions} actions */
function entry(saved, actions) {
  const { name, owner, time, rowFilter, canChange, hasTable } = saved;
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    // With a modifier, the browser opens it in a tab or a window.
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    actions.open(saved);
  };
  const notes = [
    !hasTable && "the table is gone",
    rowFilter && `for rows ${rowFilter}`,
    `saved ${formatTimeCell(time, 0).slice(0, 10)}${userName() ? ` by ${owner}` : ""}`,
  ];
  /** @param {string} label @param {Actions["drop"]} act */
  const control = (label, act) =>
    Object.assign(
      button(label, () => act(saved), "quiet"),
      { ariaLabel: `${label} ${name}` },
    );
  return make(
    "li",
    {},
    make("a", { href: urlWith(stateOf(saved)), onclick }, make("b", {}, name), ...summary(saved, ...notes)),
    canChange && isOnPresentTable(saved) && control("Replace", actions.replace),
    canChange && control("Delete", actions.drop),
  );
}
