// What shows in place of a result.

import { button, make } from "./dom.js";
import { refresh } from "./state.js";

/** @param {string} title @param {import("./dom.js").Child[]} body */
export function notice(title, ...body) {
  return make("div", { className: "notice" }, make("h2", {}, title), ...body);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function failure(error, retry = refresh) {
  const message = make("p", { className: "failure", role: "alert" }, messageOf(error));
  return notice("That did not work", message, button("Try again", retry));
}
