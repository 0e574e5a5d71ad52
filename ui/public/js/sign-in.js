// The form that asks for a name and a password, and the button that signs out.

import { byId, onSubmit } from "./dom.js";
import { authorization, beginSession, endSession, secretOf, takeReason, userName } from "./session.js";

const dialog = byId("sign-in", HTMLDialogElement);
const user = byId("user", HTMLInputElement);
const password = byId("password", HTMLInputElement);
const refusal = byId("refusal");
const signOut = byId("sign-out");

/**
 * Resolves once the user has signed in. Until then the form keeps the focus, so that a password that is typed again
 * never lands in a field that shows it.
 * @param {(headers: Record<string, string>) => Promise<string | null>} check Gives the reason, if these do not work.
 */
export function signIn(check) {
  if (!dialog.open) {
    refusal.textContent = takeReason();
    submit = () => tryCredentials(check);
    dialog.showModal();
  }
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}

/** @param {Parameters<typeof signIn>[0]} check */
async function tryCredentials(check) {
  const name = user.value.trim();
  const secret = secretOf(name, password.value);
  password.value = "";
  password.focus();
  refusal.textContent = "";
  const reason = await check(authorization(secret));
  // Another attempt may have succeeded meanwhile.
  if (!dialog.open) return;
  refusal.textContent = reason;
  if (reason !== null) return;
  beginSession(name, secret);
  password.value = "";
  showUser();
  dialog.close();
}

function showUser() {
  signOut.hidden = userName() === null;
  signOut.textContent = `Sign out ${userName()}`;
}

let submit = () => {};
onSubmit(byId("credentials", HTMLFormElement), () => submit());
signOut.onclick = () => endSession();
showUser();
