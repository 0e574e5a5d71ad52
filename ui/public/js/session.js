// Who is signed in. The name and the password are kept for this tab alone, and never enter the URL.
//
// A loaded page serves one user. When that user leaves, the page is thrown away whole, with all that its modules
// remember, so that no part of it needs to know how to forget.

const MAX_REMEMBERED_SESSIONS = 100;

let hasEnded = false;

// In Firefox, a page that Back brings back has its own copy of the session storage, with the password that was in it
// then. Local storage has no such copies, so it says which sessions are over.
if (endedSessions().includes(sessionStorage.getItem("session"))) sessionStorage.clear();

/** Their random ids, the latest first. @returns {unknown[]} */
function endedSessions() {
  return localStorage.getItem("ended-sessions")?.split(" ") ?? [];
}

/** @param {string} name @param {string} password */
export function secretOf(name, password) {
  return btoa(String.fromCharCode(...new TextEncoder().encode(`${name}:${password}`)));
}

/** @returns {Record<string, string>} */
export function authorization(secret = sessionStorage.getItem("secret")) {
  return secret ? { Authorization: `Basic ${secret}` } : {};
}

export function userName() {
  return sessionStorage.getItem("user");
}

/** @param {string} name @param {string} secret One that the server has accepted. */
export function beginSession(name, secret) {
  sessionStorage.setItem("secret", secret);
  sessionStorage.setItem("user", name);
  sessionStorage.setItem("session", Math.random().toString(36));
  history.replaceState(historyMark(), "");
}

/** @param {string} reason What the next page shows in its form. */
export function endSession(reason = "") {
  if (hasEnded) return;
  const ended = [sessionStorage.getItem("session"), ...endedSessions()].filter(Boolean);
  sessionStorage.clear();
  localStorage.setItem("ended-sessions", ended.slice(0, MAX_REMEMBERED_SESSIONS).join(" "));
  if (reason) sessionStorage.setItem("reason", reason);
  discardPage();
  location.reload();
}

/** Why the last session ended. It is told once. */
export function takeReason() {
  const reason = sessionStorage.getItem("reason");
  sessionStorage.removeItem("reason");
  return reason;
}

/**
 * Never resolves once the page has been thrown away, so that work under way stops where it is.
 * @returns {Promise<void>}
 */
export function whileAlive() {
  return new Promise((resolve) => hasEnded || resolve());
}

/** The state of each history entry: whose it is. */
export function historyMark() {
  return { user: userName() };
}

/** A search may quote rows, so an entry that another user made is emptied before the page shows it. */
export function claimHistoryEntry() {
  const owner = history.state?.user ?? null;
  history.replaceState(historyMark(), "", owner === null || owner === userName() ? null : location.pathname);
}

function discardPage() {
  hasEnded = true;
  document.title = "Grainlog";
  document.body.replaceChildren();
}

// For Back and Forward, a browser keeps a page as it was left, and by then its user may have signed out.
addEventListener("pagehide", (event) => event.persisted && discardPage());
addEventListener("pageshow", (event) => event.persisted && location.reload());
