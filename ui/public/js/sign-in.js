// The user's name and password. They are kept for this tab alone, and never enter the URL.

import { byId, onSubmit } from "./dom.js";

const dialog = byId("sign-in", HTMLDialogElement);
const user = byId("user", HTMLInputElement);
const password = byId("password", HTMLInputElement);
const signOut = byId("sign-out");

/** @returns {Record<string, string>} */
export function authorization() {
  const secret = sessionStorage.getItem("secret");
  return secret ? { Authorization: `Basic ${secret}` } : {};
}

/**
 * Resolves once there are new credentials to try.
 * @param {string} refusal Why the server refused the last ones.
 */
export function signIn(refusal) {
  if (!dialog.open) {
    byId("refusal").textContent = sessionStorage.getItem("secret") && refusal;
    sessionStorage.clear();
    showUser();
    dialog.showModal();
  }
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}

function showUser() {
  const name = sessionStorage.getItem("user");
  signOut.hidden = name === null;
  signOut.textContent = `Sign out ${name}`;
}

onSubmit(byId("credentials", HTMLFormElement), () => {
  const name = user.value.trim();
  const bytes = new TextEncoder().encode(`${name}:${password.value}`);
  sessionStorage.setItem("secret", btoa(String.fromCharCode(...bytes)));
  sessionStorage.setItem("user", name);
  password.value = "";
  showUser();
  dialog.close();
});

signOut.onclick = () => {
  sessionStorage.clear();
  location.reload();
};

showUser();
