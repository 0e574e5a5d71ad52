// The Alerts tab: lists the alerts, shows the one that the URL names, and keeps both up to date.

import { Latest, sleep } from "../api.js";
import { button, byId, fill, make, setBusy } from "../dom.js";
import { formatCount } from "../format.js";
import { failure, notice } from "../notices.js";
import { go, state } from "../state.js";
import { alertDetails, historySection } from "./details.js";
import { badge } from "./entries.js";
import { loadActive, loadAlerts, loadHistory } from "./listing.js";

/** @typedef {import("./listing.js").AlertName} AlertName */

const RELOAD_MILLISECONDS = 2000;

const page = byId("alerts");
const [list, details] = [byId("alert-list"), byId("alert-details")];
const loads = new Latest();

/** What each half of the page was last drawn from. Drawn anew, it would lose the focus and the selection. */
const drawn = new Map();

export function show() {
  page.hidden = false;
  follow(loads.start()).catch(() => {});
}

export function hide() {
  page.hidden = true;
  loads.cancel();
}

/** The theme changes nothing but styles here. */
export function redraw() {}

/** It ends only by being aborted. After a failure it goes on trying. @param {AbortSignal} signal */
async function follow(signal) {
  setBusy(page, true);
  for (;;) {
    await load(signal).catch((error) => {
      signal.throwIfAborted();
      draw(list, null, () => []);
      draw(details, String(error), () => [failure(error)]);
    });
    setBusy(page, false);
    do await sleep(RELOAD_MILLISECONDS, signal);
    while (document.hidden);
  }
}

/** @param {AbortSignal} signal */
async function load(signal) {
  const { owner, alert: name, tz } = state();
  const alerts = await loadAlerts(signal);
  const chosen = alerts.find((alert) => alert.name === name && (!owner || alert.owner === owner));
  const [active, history] = await Promise.all([chosen ? loadActive(chosen, signal) : [], loadHistory(chosen, signal)]);
  const showsOwners = new Set([...alerts, ...history].map((alert) => alert.owner)).size > 1;
  /** @param {AlertName} alert */
  const title = (alert) =>
    make("b", {}, alert.name, showsOwners && make("span", { className: "dim" }, ` · ${alert.owner}`));

  draw(list, [alerts, chosen, showsOwners], () =>
    alerts.map((alert) => {
      const choice = alert === chosen ? { owner: "", alert: "" } : { owner: alert.owner, alert: alert.name };
      const item = button("", () => go(choice));
      const count = alert.firing || alert.pending;
      item.append(
        badge(alert.state),
        title(alert),
        make("span", { className: "dim" }, count > 0 && formatCount(count)),
      );
      item.ariaCurrent = String(alert === chosen);
      return item;
    }),
  );
  draw(details, [chosen, active, history, showsOwners, alerts.length, tz], () => {
    if (chosen) return alertDetails(chosen, active, history);
    return [alerts.length === 0 && howToMake(), ...(history.length > 0 ? historySection(history, title) : [])];
  });
}

/** @param {HTMLElement} holder @param {unknown} source @param {() => import("../dom.js").Child[]} children */
function draw(holder, source, children) {
  if (drawn.get(holder) === JSON.stringify(source)) return;
  drawn.set(holder, JSON.stringify(source));
  fill(holder, ...children());
}

function howToMake() {
  const example =
    "CREATE ALERT errors EVERY 1 MINUTE AS\nSELECT service, count() AS errors FROM logs\n" +
    "WHERE level = 'error' AND ts > now() - INTERVAL 5 MINUTE\nGROUP BY service HAVING errors > 10";
  const advice = "Search the logs and press “New alert”, or send a statement like this one from any client.";
  return notice("You have no alerts", make("p", {}, advice), make("pre", {}, example));
}
