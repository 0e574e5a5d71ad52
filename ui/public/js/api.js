// Requests to the server. Aborting one closes its connection, which makes the server cancel the query.

import { messageOf } from "./notices.js";
import { authorization, endSession, whileAlive } from "./session.js";
import { signIn } from "./sign-in.js";
import { state } from "./state.js";
import { zoneName } from "./time.js";

const AUTHENTICATION_FAILED = "516";

/** Whether the page may hold anything that the server has told it. */
let hasBeenAnswered = false;

/** The server gave no answer at all. */
export class Unreachable extends Error {}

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
  const response = await send(path, { body, signal, headers });
  const isRefused = response.headers.get("X-ClickHouse-Exception-Code") === AUTHENTICATION_FAILED;
  hasBeenAnswered ||= !isRefused;
  if (response.ok) return response;
  const message = await reasonOf(response);
  if (!isRefused) throw new Error(message);
  // A slow refusal may come after the user has signed in.
  if (headers["Authorization"] === authorization()["Authorization"]) {
    if (hasBeenAnswered || headers["Authorization"]) endSession(message);
    await whileAlive();
    await signIn(checkCredentials);
  }
  return post(path, body, signal);
}

/** @param {string} path @param {RequestInit} request */
async function send(path, request) {
  const reply = fetch(path, { method: "POST", ...request }).finally(whileAlive);
  return reply.catch(() => {
    request.signal?.throwIfAborted();
    throw new Unreachable(`The server at ${location.host} does not answer. Is it still running?`);
  });
}

/** @param {Response} failure */
async function reasonOf(failure) {
  return (await failure.text().finally(whileAlive)).trim().replace(/^Code: \d+\. (DB::Exception: )?/, "");
}

/** Gives the reason, if they do not work. @param {Record<string, string>} headers */
function checkCredentials(headers) {
  const question = { sql: "SELECT 1", database: "", switchedOff: [], maxRows: 1, withGranules: false };
  const reply = send("/ui/api/query", { body: JSON.stringify(question), headers });
  return reply.then((response) => (response.ok ? null : reasonOf(response))).catch(messageOf);
}

/** @param {string} path @param {object} question @param {AbortSignal} signal */
export async function ask(path, question, signal) {
  const answer = await (await post(path, JSON.stringify(question), signal)).json().finally(whileAlive);
  // It may have been read whole just before the abort.
  signal.throwIfAborted();
  return answer;
}

/**
 * The URL's switches belong to the granule map, so they hold only for a query that it draws.
 * @param {string} sql @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function query(
  sql,
  signal,
  { maxRows = 1_000_000, withGranules = false, asLines = false, database = state().db } = {},
) {
  const question = { sql, database, switchedOff: withGranules ? state().off : [], maxRows, withGranules, asLines };
  return ask("/ui/api/query", question, signal);
}

/**
 * Runs a statement that changes something. Only a click may call this, and never the URL, as anyone can send a link.
 * @param {string} sql @param {string} database
 */
export async function change(sql, database) {
  await post(`/?${new URLSearchParams({ database })}`, sql, new AbortController().signal);
}

/**
 * @param {string} database @param {string} table @param {string} query @param {AbortSignal} signal
 * @returns {Promise<Description>}
 */
export async function describe(database, table, query, signal) {
  return ask("/ui/api/table", { database, table, query, zone: zoneName() }, signal);
}

/**
 * The columns of the URL's table whose names hold this piece, in any letter case. A description lists only the first.
 * @param {Description} description @param {string} piece @param {AbortSignal} signal
 * @returns {Promise<Column[]>}
 */
export async function findColumns({ columns, hasMoreColumns }, piece, signal) {
  const listed = columns.filter(({ name }) => name.toLowerCase().includes(piece.toLowerCase()));
  if (!hasMoreColumns || !piece) return listed;
  /** @type {Column[]} */
  const found = await ask("/ui/api/fields", { database: state().db, table: state().table, piece }, signal);
  return [...found, ...listed.filter(({ name }) => found.every((column) => column.name !== name))];
}

/**
 * @param {number} milliseconds @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function sleep(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  await whileAlive();
  signal.throwIfAborted();
}
