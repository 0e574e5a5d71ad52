// The URL is the page's only state. Controls change it, and the page follows.

import { claimHistoryEntry, historyMark } from "./session.js";

const TEXTS = /** @type {const} */ ([
  "tab",
  "db",
  "table",
  "q",
  "range",
  "from",
  "to",
  "tz",
  "view",
  "why",
  "live",
  "context",
  "sql",
  "alert",
  "owner",
]);
const LISTS = /** @type {const} */ (["col", "off"]);

/** @typedef {Record<(typeof TEXTS)[number], string> & Record<(typeof LISTS)[number], string[]>} State */

/** @type {(isForced: boolean) => void} */
let follow = () => {};

export function state() {
  const parameters = new URLSearchParams(location.search);
  const texts = TEXTS.map((name) => [name, parameters.get(name) ?? ""]);
  const lists = LISTS.map((name) => [name, parameters.getAll(name)]);
  return /** @type {State} */ (Object.fromEntries([...texts, ...lists]));
}

/** @param {Partial<State>} change */
function urlWith(change) {
  const next = { ...state(), ...change };
  const pairs = [...TEXTS, ...LISTS].flatMap((name) => [next[name]].flat().map((value) => [name, value]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return location.pathname + (query && `?${query}`);
}

/**
 * Makes a step that Back undoes. Queries whose inputs stay the same run again only if `isForced`.
 * @param {Partial<State>} change
 */
export function go(change, isForced = false) {
  if (urlWith(change) !== urlWith({})) history.pushState(historyMark(), "", urlWith(change));
  follow(isForced);
}

export function refresh() {
  follow(true);
}

/**
 * Writes down a default that the page chose, so that a copied link shows the same.
 * @param {Partial<State>} change
 */
export function settle(change) {
  history.replaceState(historyMark(), "", urlWith(change));
}

/** @param {typeof follow} show */
export function followState(show) {
  follow = show;
  addEventListener("popstate", () => {
    claimHistoryEntry();
    show(false);
  });
  claimHistoryEntry();
  show(true);
}

/** @param {State | undefined} before @param {State} after @param {(keyof State)[]} names */
export function differ(before, after, ...names) {
  return names.some((name) => JSON.stringify(before?.[name]) !== JSON.stringify(after[name]));
}
