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
/** A longer value goes after the URL's `#`, which is never sent, since servers and proxies refuse a long URL. */
const MAX_SENT_LENGTH = 2000;

/** @typedef {Record<(typeof TEXTS)[number], string> & Record<(typeof LISTS)[number], string[]>} State */

/** @type {(isForced: boolean) => void} */
let follow = () => {};

/** @type {() => Partial<State>} */
let typed = () => ({});

export function state() {
  const parameters = new URLSearchParams(`${location.search}&${location.hash.slice(1)}`);
  const texts = TEXTS.map((name) => [name, parameters.get(name) ?? ""]);
  const lists = LISTS.map((name) => [name, parameters.getAll(name)]);
  return /** @type {State} */ (Object.fromEntries([...texts, ...lists]));
}

/** Tells the URL's table from every other. */
export function tableKey() {
  const { db, table } = state();
  return JSON.stringify([db, table]);
}

/**
 * Text that has been typed but not entered joins the next step, whichever control makes it.
 * @param {typeof typed} read
 */
export function takeTypedFrom(read) {
  typed = read;
}

/** The state with what has been typed since. A control that builds on the search starts from this. */
export function intended() {
  return { ...state(), ...typed() };
}

/** @param {Partial<State>} change */
export function urlWith(change) {
  const next = { ...state(), ...change };
  const pairs = [...TEXTS, ...LISTS].flatMap((name) => [next[name]].flat().map((value) => [name, value]));
  /** @param {string} mark @param {boolean} isLong */
  const part = (mark, isLong) => {
    const own = pairs.filter(([, value]) => value && value.length > MAX_SENT_LENGTH === isLong);
    return own.length > 0 ? `${mark}${new URLSearchParams(own)}` : "";
  };
  return location.pathname + part("?", false) + part("#", true);
}

/**
 * Makes a step that Back undoes. Queries whose inputs stay the same run again only if `isForced`.
 * @param {Partial<State>} change
 */
export function go(change, isForced = false) {
  // The span that the Why view asks about was chosen within the old time range.
  const isNewRange = differ(state(), { ...state(), ...change }, "range", "from", "to");
  const url = urlWith({ ...typed(), ...(isNewRange && { why: "" }), ...change });
  if (url !== urlWith({})) history.pushState(historyMark(), "", url);
  follow(isForced);
}

export function refresh() {
  go({}, true);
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
