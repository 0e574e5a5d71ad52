// Requests to the server. Aborting one closes its connection, which makes the server cancel the query.

import { authorization, signIn } from "./sign-in.js";
import { state } from "./state.js";

const AUTHENTICATION_FAILED = "516";

/** Work of which only the latest matters. */
export class Latest {
  #controller = new AbortController();

  /** Cancels what came before. */
  start() {
    this.cancel();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }

  cancel() {
    this.#controller.abort();
  }
}

/**
 * Waits for the user to sign in, if the server wants that.
 * @param {string} path @param {string} body @param {AbortSignal} signal
 * @returns {Promise<Response>}
 */
export async function post(path, body, signal) {
  const headers = authorization();
  const response = await fetch(path, { method: "POST", body, signal, headers }).catch(() => {
    signal.throwIfAborted();
    throw new Error(`The server at ${location.host} does not answer. Is it still running?`);
  });
  if (response.ok) return response;
  const message = (await response.text()).trim().replace(/^Code: \d+\. (DB::Exception: )?/, "");
  if (response.headers.get("X-ClickHouse-Exception-Code") !== AUTHENTICATION_FAILED) throw new Error(message);
  // A slow refusal of a wrong password may come after the right one has been typed.
  if (headers["Authorization"] === authorization()["Authorization"]) await signIn(message);
  return post(path, body, signal);
}

/**
 * The URL's switches belong to the granule map, so they hold only for a query that it draws.
 * @param {string} sql @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function query(sql, signal, { maxRows = 1_000_000, withGranules = false, database = state().db } = {}) {
  const question = { sql, database, switchedOff: withGranules ? state().off : [], maxRows, withGranules };
  return (await post("/ui/api/query", JSON.stringify(question), signal)).json();
}

/**
 * @param {string} database @param {string} table @param {string} query @param {AbortSignal} signal
 * @returns {Promise<Description>}
 */
export async function describe(database, table, query, signal) {
  return (await post("/ui/api/table", JSON.stringify({ database, table, query }), signal)).json();
}

/**
 * @param {number} milliseconds @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function sleep(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
