// The message box, with fields for the user and the context if the agent has use for them.

import { byId, fill, h } from "./dom.js";
import { oneLine, parse } from "./json.js";
/** @import { Draft } from "./drafts.js" */
/** @import { Agent, ContextKey, Message } from "./types.js" */

const form = byId("composer", HTMLFormElement);
const message = byId("message", HTMLTextAreaElement);
const user = byId("user", HTMLInputElement);
const userField = byId("user-field", HTMLLabelElement);
const warning = byId("send-warning", HTMLElement);
const send = byId("send", HTMLButtonElement);
const cancel = byId("cancel", HTMLButtonElement);

/** What a new message does to a run that has not ended, and what the button is then called. */
const WARNINGS = {
  waiting: [
    "A call is waiting for approval. A new message rejects it, and ends its run.",
    "Reject and send",
  ],
  interrupted: ["The last run was interrupted. A new message ends it for good.", "End it and send"],
};

/** @type {Draft} The draft that the fields show, and that each edit goes to. */
let draft;
/** @type {ContextKey[]} */
let declared = [];

/** @param {Agent} agent */
export function showFields(agent) {
  const keys = [
    ...agent.tools.flatMap(({ reads = [], writes = [] }) => [...reads, ...writes]),
    ...agent.plugins.flatMap(({ read, write }) => [...read, ...write]),
  ];
  userField.hidden = !keys.some((key) => key.startsWith("user:"));
  declared = agent.context;
  showContext();
}

/** @param {Draft} shown */
export function showDraft(shown) {
  draft = shown;
  message.value = draft.message;
  showOwner(undefined);
  showContext();
}

/** @param {string | null | undefined} owner The session's user; undefined until that is settled. */
export function showOwner(owner) {
  if (owner !== undefined) draft.user = owner ?? "";
  user.disabled = owner !== undefined;
  user.placeholder = user.disabled ? "none" : "optional";
  user.value = draft.user;
}

/** @param {Record<string, unknown>} context That of the session's latest run. It never replaces what was typed. */
export function suggestContext(context) {
  if (draft.context) return;
  draft.context = new Map(Object.entries(context).map(([key, value]) => [key, fieldText(value)]));
  showContext();
}

function showContext() {
  const keys = new Set([...declared.map(({ key }) => key), ...(draft.context?.keys() ?? [])]);
  fill(byId("fields", HTMLElement), userField, ...[...keys].map(contextField));
}

/** @param {string} key */
function contextField(key) {
  const input = h("input", {
    title: 'Text or JSON. Quote "12" to send text.',
    autocomplete: "off",
  });
  input.required = declared.some((rule) => rule.key === key && rule.required);
  input.placeholder = input.required ? "required" : "optional";
  input.value = draft.context?.get(key) ?? "";
  input.addEventListener("input", () => (draft.context ??= new Map()).set(key, input.value));
  return h("label", {}, `context:${key}`, input);
}

/** @param {{canSend: boolean, canCancel: boolean, ends?: "waiting" | "interrupted"}} controls */
export function showControls({ canSend, canCancel, ends }) {
  const [text, label] = ends ? WARNINGS[ends] : ["", "Send"];
  if (warning.textContent !== text) warning.textContent = text;
  send.textContent = label;
  send.disabled = !canSend;
  cancel.hidden = !canCancel;
}

export const focusMessage = () => message.focus();

/** @param {string} sent Cleared from the box, unless the person has already changed it. */
export function clearMessage(sent) {
  if (draft.message === sent) setMessage("");
}

/** @param {string} unsent Put back in the box, unless the person has begun another message. */
export function restoreMessage(unsent) {
  if (draft.message === "") setMessage(unsent);
}

/** @param {string} text */
function setMessage(text) {
  draft.message = text;
  message.value = text;
}

/** @param {{send: (message: Message) => void, cancel: () => void}} actions */
export function connectComposer(actions) {
  message.addEventListener("input", () => (draft.message = message.value));
  user.addEventListener("input", () => (draft.user = user.value));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (send.disabled || !draft.message.trim()) return;
    const given = [...(draft.context ?? [])].filter(([, text]) => text !== "");
    actions.send({
      message: draft.message,
      user: draft.user || undefined,
      context: Object.fromEntries(given.map(([key, text]) => [key, jsonOrText(text)])),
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
}

/** @param {string} text */
function jsonOrText(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/**
 * The text that `jsonOrText` reads as this value.
 * @param {unknown} value
 */
function fieldText(value) {
  const isPlain =
    typeof value === "string" && /^[^\r\n]+$/.test(value) && jsonOrText(value) === value;
  return isPlain ? value : oneLine(value);
}
