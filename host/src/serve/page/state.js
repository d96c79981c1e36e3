// Stored state, by scope.

import { h } from "./dom.js";
import { count } from "./format.js";
import { empty, jsonBlock } from "./widgets.js";
/** @import { State } from "./types.js" */

/** The most keys of one scope that the server sends. */
const MAX_KEYS = 1000;
const COLUMNS = 36;

/** @param {State | null} state */
export function stateView(state) {
  if (!state) return [empty("The session, user and app keys appear here after the first run.")];
  return [scope("Session", state.session), scope("User", state.user), scope("App", state.app)];
}

/**
 * @param {string} name
 * @param {Record<string, unknown> | null} values
 */
function scope(name, values) {
  const entries = Object.entries(values ?? {});
  const size = `${entries.length >= MAX_KEYS ? "the first " : ""}${count(entries.length, "key")}`;
  const note = h("span", { class: "muted end" }, values ? size : "this session has no user");
  return h(
    "section",
    { class: "group", "aria-label": `${name} scope` },
    h("header", { class: "row" }, h("h3", {}, name), note),
    ...entries.map(([key, value]) =>
      h("div", { class: "key" }, h("code", {}, key), jsonBlock(value, COLUMNS)),
    ),
  );
}
