// The choice of columns.

import { iconButton } from "../dom.js";
import { go, state } from "../state.js";
import { keyColumn } from "./keys.js";

const MAX_DEFAULT_COLUMNS = 6;

/** The columns that the URL names, or else those that say when, where and what. @param {Description} table */
export function shownColumns({ columns, hasMoreColumns, hasKeys, time, level, sources, message }) {
  /** @param {(string | null)[]} names */
  const named = (names) => [...new Set(names)].flatMap((name) => columns.find((column) => column.name === name) ?? []);
  // A key need not be listed, or even be a column, for a row to have it.
  /** @param {string} name @returns {Column} */
  const key = (name) => named([name])[0] ?? keyColumn(name);
  const chosen = hasMoreColumns || hasKeys ? [...new Set(state().col)].map(key) : named(state().col);
  if (chosen.length > 0) return chosen;
  // A file's path would take the message's room.
  const places = sources.filter((name) => !/file/i.test(name)).slice(0, 2);
  if (message !== null) return named([time, level, ...places, message]);
  return named([time, level, ...columns.map((column) => column.name)]).slice(0, MAX_DEFAULT_COLUMNS);
}

/** A new column goes before the message, which takes the width that is left. @param {Description} table @param {string} name */
export function toggleColumn(table, name) {
  const names = shownColumns(table).map((column) => column.name);
  const end = names.at(-1) === table.message ? names.length - 1 : names.length;
  go({ col: names.includes(name) ? names.filter((shown) => shown !== name) : names.toSpliced(end, 0, name) });
}

/** @param {string} name @param {() => Description | undefined} describe Gives the table as it is at the click. */
export function columnButton(name, describe) {
  return iconButton("column", `Show ${name} as a column`, () => {
    const table = describe();
    if (table) toggleColumn(table, name);
  });
}

/** A wide table has hundreds of these, and each change makes the browser restyle one. @param {HTMLElement} toggle @param {string} name @param {Column[]} shown */
export function markColumnButton(toggle, name, shown) {
  const pressed = String(shown.some((column) => column.name === name));
  if (toggle.ariaPressed !== pressed) toggle.ariaPressed = pressed;
  return toggle;
}
