// What an empty server or table shows: commands that send rows to just this place.

import { query } from "../api.js";
import { make } from "../dom.js";
import { notice } from "../notices.js";
import { userName } from "../session.js";
import { state } from "../state.js";

/** @param {string} word */
function forShell(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {(string | false | null)[]} words */
function command(...words) {
  return words.flatMap((word) => (word ? forShell(word) : [])).join(" ");
}

/** @param {string} title @param {AbortSignal} signal */
export async function howToSend(title, signal) {
  // The port is 0 if it is closed.
  const port = (await query("SELECT tcpPort()", signal, { database: "" })).rows[0]?.[0] ?? "0";
  const { origin, hostname, protocol } = location;
  const { db, table } = state();
  const user = userName();
  /** @param {string} name @param {string | null} value */
  const flag = (name, value) => (!value ? [] : value.startsWith("-") ? [`${name}=${value}`] : [name, value]);

  const load = command(
    ...["grainlog", "import", "/var/log/syslog", "--host", hostname.replace(/^\[|\]$/g, ""), "--port", port],
    protocol === "https:" && "--secure",
    ...flag("--user", user),
    ...flag("--database", db),
    ...flag("--table", table),
  );
  const line = `${(table || "logs").replace(/[\\ ,]/g, "\\$&")},level=info message="hello"`;
  const url = `${origin}/write${db && `?${new URLSearchParams({ database: db })}`}`;
  // To curl, data that starts with @ names a file.
  const write = command("curl", url, "--data-raw", line, ...(user ? ["--user", user] : []));
  const ways = [
    ...(port === "0" ? [] : [["Import files, in almost any format", load]]),
    ["Send a line over HTTP", write],
    ["Or try generated logs, on a server of their own", "grainlog demo"],
  ];
  const steps = ways.flatMap(([way, text]) => [make("p", {}, way), make("pre", {}, text)]);
  return notice(title, ...steps, make("p", { className: "dim" }, "This page shows them as soon as they arrive."));
}
