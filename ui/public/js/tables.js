// The choice of table.

import { Latest, query } from "./api.js";
import { byId, make } from "./dom.js";
import { go, settle, state } from "./state.js";

const select = byId("table", HTMLSelectElement);
const refreshes = new Latest();

/** `db` is empty for the default. @type {{ db: string, table: string }[]} */
let tables = [];

/** Lists the tables, and picks one if the URL names none. Gives whether there are any. @param {AbortSignal} signal */
export async function loadTables(signal) {
  const sql =
    "SELECT database, name FROM system.tables WHERE database != 'system' AND engine != 'View' " +
    "ORDER BY database != 'default', 1, 2";
  const { rows } = await query(sql, signal, { database: "" });
  const found = rows.map(([db, table]) => ({ db: db === "default" ? "" : String(db), table: String(table) }));
  // Replacing the options would close the list, if it is open.
  if (JSON.stringify(found) !== JSON.stringify(tables)) {
    tables = found;
    select.replaceChildren(...tables.map(({ db, table }) => make("option", {}, db ? `${db}.${table}` : table)));
  }
  if (!state().table) {
    const here = tables.filter(({ db }) => db === currentDatabase());
    settle(here.find(({ table }) => table === "logs") ?? here[0] ?? tables[0] ?? {});
  }
  select.hidden = tables.length === 0;
  select.selectedIndex = currentIndex();
  return tables.length > 0;
}

/** Shows the table that the URL names, with no request if it is listed already. */
export function markTable() {
  select.selectedIndex = currentIndex();
  if (select.selectedIndex < 0) refresh();
}

/** Whatever makes this fail makes the page's own query fail too, which says why. */
function refresh() {
  loadTables(refreshes.start()).catch(() => {});
}

function currentIndex() {
  return tables.findIndex(({ db, table }) => db === currentDatabase() && table === state().table);
}

function currentDatabase() {
  return state().db === "default" ? "" : state().db;
}

select.onfocus = refresh;
select.onchange = () => go({ ...tables[select.selectedIndex], col: [], context: "" });
