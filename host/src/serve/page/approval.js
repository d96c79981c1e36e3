// The question that a waiting call asks: approve it, perhaps with other arguments, or reject it.

import { argumentsView } from "./call.js";
import { fill, h } from "./dom.js";
import { indented, isObject, isSame, parse } from "./json.js";
import { button, errorNote } from "./widgets.js";
/** @import { CallRequest, Decision } from "./types.js" */

/** The next question appears where the last one was, so a new one cannot be answered at once. */
const READING_TIME_MS = 600;

/**
 * @param {CallRequest} call
 * @param {(decision: Decision) => void} decide
 */
export function approvalView(call, decide) {
  const question = h(
    "span",
    {},
    h("code", { class: "tool" }, call.tool),
    " needs approval to run with these arguments.",
  );
  const heading = h("div", { class: "row" }, question);
  const args = h("div", {}, argumentsView(call));
  const prompt = h(
    "div",
    { class: "prompt", role: "group", "aria-label": `Approval of ${call.tool}` },
    heading,
    args,
  );

  const editor = h("textarea", { "aria-label": "Arguments", spellcheck: "false" });
  const problem = h("div", { class: "problem" });
  const edit = button(
    "Edit arguments",
    () => {
      const isEditing = !editor.isConnected;
      editor.value = indented(call.args);
      fill(args, isEditing ? editor : argumentsView(call));
      fill(problem);
      edit.textContent = isEditing ? "Discard edits" : "Edit arguments";
      if (isEditing) editor.focus();
    },
    "quiet end",
  );
  heading.append(edit);

  const reason = h("input", {
    "aria-label": "Reason for rejecting",
    placeholder: "Reason for rejecting (optional)",
    autocomplete: "off",
  });
  const reject = answerButton("Reject", "", () =>
    decide({ reject: call.id, reason: reason.value.trim() || undefined }),
  );
  reason.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || reason.value.trim() === "") return;
    event.preventDefault();
    reject.click();
  });
  const approve = answerButton("Approve", "primary", () => {
    const edited = editor.isConnected ? parseArguments(editor.value) : call.args;
    if (edited instanceof Error) return fill(problem, errorNote(edited));
    fill(problem);
    decide({ approve: call.id, args: isSame(edited, call.args) ? undefined : edited });
  });
  prompt.append(problem, h("div", { class: "row answers" }, reason, reject, approve));
  return prompt;
}

/**
 * A button that ignores a click which was meant for whatever was there before it.
 * @param {string} label
 * @param {string} style
 * @param {() => void} action
 */
function answerButton(label, style, action) {
  const element = button(
    label,
    (event) => {
      if (event.detail <= 1 && element.ariaDisabled !== "true") action();
    },
    style,
  );
  element.ariaDisabled = "true";
  setTimeout(() => (element.ariaDisabled = null), READING_TIME_MS);
  return element;
}

/** @param {string} text */
function parseArguments(text) {
  try {
    const args = parse(text);
    return isObject(args) ? args : new Error("The arguments must be a JSON object.");
  } catch (error) {
    return new Error(`The arguments are not JSON. ${error}`);
  }
}
