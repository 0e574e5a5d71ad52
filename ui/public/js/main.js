// Shows the tab that the URL names.

import { byId, tabs } from "./dom.js";
import { startKeyboard } from "./keyboard.js";
import * as logs from "./logs/page.js";
import * as sql from "./sql/page.js";
import { followState, go, state } from "./state.js";
import { startTheme } from "./theme.js";
import { useUtc, usesUtc } from "./time.js";

const markTab = tabs("tabs", (tab) => go({ tab: tab === "sql" ? tab : "", view: "", context: "" }));

function pages() {
  return state().tab === "sql" ? { shown: sql, hidden: logs } : { shown: logs, hidden: sql };
}

byId("zone").onclick = () => go({ tz: usesUtc() ? "" : "utc" });
startTheme(() => pages().shown.redraw());
startKeyboard();
followState((isForced) => {
  const { tab, tz, q } = state();
  useUtc(tz.toLowerCase() === "utc");
  byId("zone").textContent = usesUtc() ? "UTC" : "Local time";
  markTab(tab === "sql" ? tab : "logs");
  document.title = [tab === "sql" ? "SQL" : q, "Grainlog"].filter(Boolean).join(" · ");
  pages().hidden.hide();
  pages().shown.show(isForced);
});
