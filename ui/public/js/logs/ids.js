// The way from a trace's or a request's id to all of its rows.

import { findColumns } from "../api.js";
import { make } from "../dom.js";
import { go } from "../state.js";
import { tableKeys, withKeys } from "./keys.js";
import { ALL_TIME } from "./range.js";
import { termFor } from "./terms.js";

/** What an id may be of, and how its field's name says so. Each of those names has the `piece`. */
const KINDS = [
  { noun: "trace", piece: "trace", names: /trace$/ },
  { noun: "span", piece: "span", names: /(?<!parent)span$/ },
  { noun: "request", piece: "req", names: /req(uest)?$/ },
  { noun: "correlation id", piece: "corr", names: /corr(elation)?$/ },
  { noun: "transaction", piece: "transaction", names: /transaction$/ },
  { noun: "session", piece: "session", names: /session$/ },
];

/** `trace_id`, `TraceId`, `dd.trace_id` and `X-B3-TraceId` are of one kind. @param {string} name */
function kindOf(name) {
  const [, stem] = /^(.*?)(?:uu|gu)?id(?:str)?$/.exec(name.toLowerCase().replace(/[^a-z0-9]/g, "")) ?? [];
  return KINDS.find(({ names }) => stem && names.test(stem));
}

/**
 * A button, if the field holds such an id.
 * @param {import("./search.js").Search} search @param {Column} column @param {string} value
 */
export function idLink(search, column, value) {
  const kind = kindOf(column.name);
  // These stand for no id.
  if (!kind || /^[0-]*$/.test(value)) return undefined;
  const onclick = async () => {
    // Services spell one field in several ways. If the lookup fails, so will the search, which says why.
    const { signal } = new AbortController();
    const fields = await Promise.all([findColumns(search.table, kind.piece, signal), tableKeys(search, signal)]).catch(
      () => [],
    );
    const suits = (/** @type {Column} */ other) =>
      other.kind === "text" ||
      (other.kind === "number" && /^\d+$/.test(value)) ||
      (other.type.includes("UUID") && /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i.test(value));
    const others = fields.flat().filter((other) => kindOf(other.name) === kind && suits(other));
    const q = withKeys([column], others)
      .map((field) => termFor(field, value))
      .join(" OR ");
    go({ q, range: ALL_TIME, from: "", to: "", live: "", view: "", context: "" });
  };
  const label = `All rows of this ${kind.noun}`;
  return make("button", { type: "button", className: "id-link", ariaLabel: label, title: label, onclick });
}
