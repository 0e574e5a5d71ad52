// Shows the tab that the URL names.

import * as alerts from "./alerts/page.js";
import { byId, tabs } from "./dom.js";
import { keepFocus } from "./focus.js";
import { startKeyboard } from "./keyboard.js";
import * as logs from "./logs/page.js";
import "./saved/dialog.js";
import * as sql from "./sql/page.js";
import { followState, go, state } from "./state.js";
import { startTheme } from "./theme.js";
import { useUtc, usesUtc } from "./time.js";

const PAGES = { logs, sql, alerts };

const markTab = tabs("tabs", (tab) =>
  go({ tab: tab === "logs" ? "" : tab, view: "", context: "", alert: "", owner: "" }),
);

function currentTab() {
  const { tab } = state();
  return tab === "sql" || tab === "alerts" ? tab : "logs";
}

byId("zone").onclick = () => go({ tz: usesUtc() ? "" : "utc" });
startTheme(() => PAGES[currentTab()].redraw());
startKeyboard();
keepFocus();
followState((isForced) => {
  const { tz, q } = state();
  const tab = currentTab();
  useUtc(tz.toLowerCase() === "utc");
  byId("zone").textContent = usesUtc() ? "UTC" : "Local time";
  markTab(tab);
  document.title = [{ logs: q, sql: "SQL", alerts: "Alerts" }[tab], "Grainlog"].filter(Boolean).join(" · ");
  document.body.dataset["tab"] = tab;
  for (const page of Object.values(PAGES)) if (page !== PAGES[tab]) page.hide();
  PAGES[tab].show(isForced);
});
