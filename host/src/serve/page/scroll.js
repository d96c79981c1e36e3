// Keeps the end of the conversation in view, unless the person has scrolled away from it.

import { byId } from "./dom.js";

/** A view that stops within this many pixels of the end is at the end. */
const NEAR_END = 40;

export const pane = byId("conversation", HTMLElement);

/** @param {number} height The pane's own. */
const isAtEnd = (height) => pane.scrollHeight - pane.scrollTop - height < NEAR_END;

export function scrollToEnd() {
  pane.scrollTop = pane.scrollHeight;
}

/** @param {() => void} change Something that may make the conversation longer. */
export function keepAtEnd(change) {
  const wasAtEnd = isAtEnd(pane.clientHeight);
  change();
  if (wasAtEnd) scrollToEnd();
}

// The pane shrinks when the message box grows, or a problem is shown.
let lastHeight = pane.clientHeight;
new ResizeObserver(() => {
  if (isAtEnd(lastHeight)) scrollToEnd();
  lastHeight = pane.clientHeight;
}).observe(pane);
