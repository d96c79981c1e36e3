// Tells the person what went wrong, and a screen reader what has changed.

import { byId } from "./dom.js";
import { messageOf } from "./widgets.js";

const problem = byId("problem", HTMLElement);

/** @param {unknown} error */
export function report(error) {
  problem.hidden = false;
  byId("problem-text", HTMLElement).textContent = messageOf(error);
}

export function clearProblem() {
  problem.hidden = true;
}

/** @param {string} text */
export function announce(text) {
  byId("announcement", HTMLElement).textContent = text;
}

/** @param {string} text Something that is wrong for as long as it is shown. Empty if nothing is. */
export function showCondition(text) {
  const element = byId("condition-text", HTMLElement);
  if (element.textContent !== text) element.textContent = text;
  byId("condition", HTMLElement).hidden = text === "";
}
