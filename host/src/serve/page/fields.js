// The fields above the message box: the user, the context and the secrets, if the agent has use for them.

import { byId, fill, h } from "./dom.js";
import { oneLine, parse } from "./json.js";
/** @import { Draft } from "./drafts.js" */
/** @import { Agent, ContextKey } from "./types.js" */

const user = byId("user", HTMLInputElement);
const userField = byId("user-field", HTMLLabelElement);

/** @type {Draft} The draft that the fields show, and that each edit goes to. */
let draft;
/** @type {ContextKey[]} */
let declared = [];
/** @type {string[]} */
let secretNames = [];

user.addEventListener("input", () => (draft.user = user.value));

/** @param {Agent} agent */
export function showFieldsFor(agent) {
  const keys = [
    ...agent.tools.flatMap(({ reads = [], writes = [] }) => [...reads, ...writes]),
    ...agent.plugins.flatMap(({ read, write }) => [...read, ...write]),
  ];
  userField.hidden = !keys.some((key) => key.startsWith("user:"));
  declared = agent.context;
  const secrets = agent.plugins.flatMap((plugin) => plugin.secrets);
  secretNames = [...new Set(secrets.flatMap(({ run_secrets = [] }) => run_secrets))];
  show();
}

/** @param {Draft} shown */
export function showDraft(shown) {
  draft = shown;
  showOwner(undefined);
  show();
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
  show();
}

/** The values of the context fields that are not empty. */
export function givenContext() {
  const given = [...(draft.context ?? [])].filter(([, text]) => text !== "");
  return Object.fromEntries(given.map(([key, text]) => [key, jsonOrText(text)]));
}

/** The values of the secrets' fields that are not empty. */
export function givenSecrets() {
  const given = [...draft.secrets].filter(([name, text]) => secretNames.includes(name) && text);
  return Object.fromEntries(given);
}

function show() {
  const keys = new Set([...declared.map(({ key }) => key), ...(draft.context?.keys() ?? [])]);
  const fields = [userField, ...[...keys].map(contextField), ...secretNames.map(secretField)];
  fill(byId("fields", HTMLElement), ...fields);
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

/** @param {string} name */
function secretField(name) {
  const input = h("input", {
    type: "password",
    title: "It goes with each message and approval of this session, and is never stored.",
    placeholder: "optional",
    // With "off", a browser may still fill in a password that it has saved, such as the server's token.
    autocomplete: "new-password",
  });
  input.value = draft.secrets.get(name) ?? "";
  input.addEventListener("input", () => draft.secrets.set(name, input.value));
  return h("label", {}, `secret:${name}`, input);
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
