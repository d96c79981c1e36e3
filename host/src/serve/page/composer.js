// The message box, the files that are attached to its message, and its buttons.

import { byId, fill, h } from "./dom.js";
import * as fields from "./fields.js";
import { bytes } from "./format.js";
import { clearProblem, report } from "./notices.js";
import { button } from "./widgets.js";
/** @import { Draft } from "./drafts.js" */
/** @import { Message } from "./types.js" */

const form = byId("composer", HTMLFormElement);
const message = byId("message", HTMLTextAreaElement);
const picker = byId("picker", HTMLInputElement);
const warning = byId("send-warning", HTMLElement);
const send = byId("send", HTMLButtonElement);
const cancel = byId("cancel", HTMLButtonElement);

/** The server's limit. It would cut a far larger request off before the browser read the refusal. */
const MAX_ATTACHED_BYTES = 20 * 2 ** 20;

/** What a new message does to a run that has not ended, and what the button is then called. */
const WARNINGS = {
  waiting: [
    "A call is waiting for approval. A new message rejects it, and ends its run.",
    "Reject and send",
  ],
  interrupted: ["The last run was interrupted. A new message ends it for good.", "End it and send"],
};

/** @type {Draft} The draft that the box shows, and that each edit goes to. */
let draft;

/** @param {Draft} shown */
export function showDraft(shown) {
  draft = shown;
  setText(draft.message);
  setFiles(draft.files);
  fields.showDraft(draft);
}

/** @param {{canSend: boolean, canCancel: boolean, ends?: "waiting" | "interrupted"}} controls */
export function showControls({ canSend, canCancel, ends }) {
  const [text, label] = ends ? WARNINGS[ends] : ["", "Send"];
  if (warning.textContent !== text) warning.textContent = text;
  send.textContent = label;
  send.classList.toggle("primary", !ends);
  send.disabled = !canSend;
  cancel.hidden = !canCancel;
}

export const focusMessage = () => message.focus();

/** @param {Message} sent Cleared from the box. What the person has changed or added since then stays. */
export function clearMessage(sent) {
  if (draft.message === sent.message) setText("");
  setFiles(draft.files.filter((file) => !sent.files.includes(file)));
}

/** @param {Message} unsent Put back in the box, unless the person has begun another message. */
export function restoreMessage(unsent) {
  if (!isEmpty()) return;
  setText(unsent.message);
  setFiles(unsent.files);
}

const isEmpty = () => draft.message.trim() === "" && draft.files.length === 0;

/** @param {string} text */
function setText(text) {
  draft.message = text;
  message.value = text;
}

/** @param {File[]} files */
function setFiles(files) {
  draft.files = files;
  message.required = files.length === 0;
  fill(byId("files", HTMLElement), ...files.map(fileView));
}

/** @param {File} file */
function fileView(file) {
  const detach = () => {
    setFiles(draft.files.filter((other) => other !== file));
    focusMessage();
  };
  const remove = button("Remove", detach, "quiet");
  remove.ariaLabel = `Remove ${file.name}`;
  const size = h("span", { class: "muted" }, bytes(file.size));
  return h("li", { class: "row" }, h("code", { class: "clip" }, file.name), size, remove);
}

/** @param {FileList | null | undefined} added */
function attach(added) {
  const files = [...draft.files, ...(added ?? [])];
  const size = files.reduce((sum, file) => sum + file.size, 0);
  clearProblem();
  if (size <= MAX_ATTACHED_BYTES) setFiles(files);
  else report(`That was not attached, because a message may have ${bytes(MAX_ATTACHED_BYTES)}.`);
}

/** Lets files be chosen, pasted or dropped. */
function connectAttaching() {
  byId("attach", HTMLButtonElement).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    attach(picker.files);
    picker.value = "";
  });
  message.addEventListener("paste", (event) => {
    const pasted = event.clipboardData;
    // Text that is copied from a spreadsheet or a document comes with a picture of itself.
    if (!pasted?.files.length || pasted.types.includes("text/plain")) return;
    event.preventDefault();
    attach(pasted.files);
  });
  form.addEventListener("dragover", (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
  form.addEventListener("drop", (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach(event.dataTransfer.files);
  });
}

/** @param {{send: (message: Message) => void, cancel: () => void}} actions */
export function connectComposer(actions) {
  message.addEventListener("input", () => (draft.message = message.value));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (send.disabled || isEmpty()) return;
    actions.send({
      message: draft.message,
      files: draft.files,
      user: draft.user || undefined,
      context: fields.givenContext(),
    });
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    if (event.target instanceof HTMLButtonElement && !event.repeat) return;
    event.preventDefault();
    // After a warning, sending takes a press of the button that names what it does.
    if (warning.textContent) send.focus();
    else form.requestSubmit();
  });
  cancel.addEventListener("click", actions.cancel);
  connectAttaching();
}
