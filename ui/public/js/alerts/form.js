// The dialog that makes an alert of the current search, and shows what it would fire on now.

import { Latest, change, query } from "../api.js";
import { byId, fill, make, onSubmit, setBusy } from "../dom.js";
import { counted } from "../format.js";
import { messageOf } from "../notices.js";
import { userName } from "../session.js";
import { appendTable } from "../sql/table.js";
import { go, state } from "../state.js";
import { alertQuery, alertStatement } from "./statement.js";

const MAX_PREVIEW_ROWS = 100;
const MAX_SUGGESTED_NAME = 40;

const dialog = byId("new-alert", HTMLDialogElement);
const form = byId("alert-form", HTMLFormElement);
const name = byId("alert-name", HTMLInputElement);
const threshold = byId("alert-threshold", HTMLInputElement);
const [preview, failure] = [byId("alert-preview"), byId("alert-failure")];
const previews = new Latest();

/** Absent while there is no search that an alert could be made of. @type {import("../logs/search.js").Search | undefined} */
let search;

/** @param {typeof search} latest */
export function offerAlert(latest) {
  search = latest?.time ? latest : undefined;
  const offer = byId("offer-alert", HTMLButtonElement);
  offer.disabled = !search;
  offer.title = latest && !search ? "This needs a table with a column of times" : "Alert on this search";
  dialog.close();
}

/** @param {string} id */
function choice(id) {
  return byId(`alert-${id}`, HTMLSelectElement);
}

/** @returns {import("./statement.js").Draft} */
function draft() {
  return {
    name: name.value.trim(),
    threshold: choice("kind").value === "silence" ? null : threshold.valueAsNumber || 0,
    span: choice("span").value,
    period: choice("period").value,
    wait: choice("wait").value,
    field: choice("field").value,
  };
}

function open() {
  if (!search) return;
  const { columns, message, sources } = search.table;
  const texts = columns.filter((column) => column.kind === "text" && column.name !== message);
  const fields = [...new Set([...sources, ...texts.map((column) => column.name)])].filter((field) =>
    texts.some((column) => column.name === field),
  );
  const options = fields.map((value) => make("option", { value }, value));
  fill(choice("field"), make("option", { value: "" }, "All rows together"), ...options);
  const words = (state().q.match(/[\p{L}\p{N}]+/gu) ?? [state().table]).join("_");
  name.value = [...words].slice(0, MAX_SUGGESTED_NAME).join("");
  dialog.showModal();
  name.select();
  showStatement();
  showPreview();
}

function showStatement() {
  threshold.disabled = draft().threshold === null;
  failure.textContent = "";
  if (search) byId("alert-statement").textContent = alertStatement(search, draft());
}

async function showPreview() {
  if (!search) return;
  const signal = previews.start();
  setBusy(preview, true);
  try {
    const answer = await query(alertQuery(search, draft()), signal, { maxRows: MAX_PREVIEW_ROWS });
    const count = `${answer.isCutShort ? "more than " : ""}${counted(answer.rows.length, "alert")}`;
    fill(preview, make("p", {}, answer.rows.length > 0 ? `Now this would fire ${count}.` : "Now this would not fire."));
    if (answer.rows.length > 0) appendTable(preview, answer);
  } catch (error) {
    if (signal.aborted) return;
    fill(preview, make("p", { className: "failure" }, messageOf(error)));
  }
  setBusy(preview, false);
}

async function create() {
  if (!search) return;
  const wanted = draft();
  try {
    await change(alertStatement(search, wanted), state().db);
    go({ tab: "alerts", alert: wanted.name, owner: userName() ?? "", view: "", context: "" });
  } catch (error) {
    failure.textContent = messageOf(error);
  }
}

byId("offer-alert").onclick = open;
byId("cancel-alert").onclick = () => dialog.close();
dialog.onclose = () => previews.cancel();
form.oninput = ({ target }) => {
  showStatement();
  if (target !== name) showPreview();
};
onSubmit(form, create);
