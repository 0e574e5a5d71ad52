// The granule map, with its legend and the switches that change it.

import { fill, make } from "../dom.js";
import { formatCount, formatShare } from "../format.js";
import { go, state } from "../state.js";
import { PRUNED, READ, VERDICTS } from "./letters.js";
import { GranuleMap } from "./map.js";

/** @type {[setting: string, label: string][]} */
const SCAN_SWITCHES = [
  ["use_skip_indexes", "Classify by indexes"],
  ["use_skip_indexes_for_top_k", "Read the best first"],
  ["use_top_k_dynamic_filtering", "Prune by the threshold"],
  ["optimize_read_in_order", "Read in the key's order"],
  ["use_sorted_in_filter", "Sort IN lists"],
  ["use_adaptive_join_driver", "Reorder conditions"],
];
/** @type {typeof SCAN_SWITCHES} */
const JOIN_SWITCHES = [
  ["use_join_cardinality", "Order joins by size"],
  ["enable_join_runtime_filters", "Prune by join keys"],
];

export class GranulesView {
  #map;

  /**
   * @param {HTMLElement} holder @param {Answer} answer
   * @param {{ withJoins: boolean, apply?: (change: { off: string[] }) => void }} options `apply` runs the query again.
   */
  constructor(holder, answer, { withJoins, apply = go }) {
    this.#map = new GranuleMap(answer.granules);
    const picture = answer.granulesTotal
      ? [this.#map.element, legend(answer)]
      : [make("p", { className: "dim" }, "This query touched no granules, or a row filter hides them.")];
    const settings = [...SCAN_SWITCHES, ...(withJoins ? JOIN_SWITCHES : [])];
    const switches = make(
      "fieldset",
      { className: "switches" },
      make("legend", {}, "Switches change the work, never the answer"),
      ...settings.map((setting) => toggle(setting, apply)),
    );
    const focused = holder.contains(document.activeElement) && document.activeElement?.id;
    fill(holder, make("div", { className: "granules" }, make("div", {}, ...picture), switches));
    if (focused) document.getElementById(focused)?.focus();
    this.redraw();
  }

  redraw() {
    this.#map.draw();
  }
}

/** The verdicts add up to all granules, and what was done with them is counted apart. @param {Answer} answer */
function legend(answer) {
  /** @param {import("./letters.js").Term} term */
  const row = ({ name, label, meaning, count: countIn }) => {
    const [swatch, count] = [make("span", { className: `swatch ${name}` }), countIn(answer)];
    swatch.style.background = `var(--${name})`;
    const figures = [formatCount(count), formatShare(count, answer.granulesTotal)].map((figure) =>
      make("td", { className: "number" }, figure),
    );
    return make(
      "tr",
      {},
      make("th", { scope: "row" }, swatch, label),
      ...figures,
      make("td", { className: "dim" }, meaning),
    );
  };
  const groups = [VERDICTS, [READ, PRUNED]].map((terms) => make("tbody", {}, ...terms.map(row)));
  return make("table", { className: "fates" }, ...groups);
}

/** @param {[setting: string, label: string]} setting @param {(change: { off: string[] }) => void} apply */
function toggle([id, label], apply) {
  const box = make("input", { id, type: "checkbox", role: "switch", checked: !state().off.includes(id) });
  box.onchange = () => apply({ off: [...state().off.filter((other) => other !== id), ...(box.checked ? [] : [id])] });
  return make("label", {}, box, make("span", {}, label, make("code", { className: "dim" }, id)));
}
