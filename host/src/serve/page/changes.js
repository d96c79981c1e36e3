// The keys that one call touched, before and after it.

import { diffView } from "./diff.js";
import { h } from "./dom.js";
import { oneLine } from "./json.js";
import { badge, disclosure, facts, jsonBlock, table } from "./widgets.js";
/** @import { KeyChange, Slot } from "./types.js" */

/** A change to a value that does not fit on one line of a cell is shown as a diff. */
const CELL_COLUMNS = 24;

/** @param {KeyChange[]} keys */
export function changesView(keys) {
  if (keys.length === 0) return h("span", { class: "muted" }, "No key was read or changed.");
  return table("changes", ["Key", "Before", "After"], keys.map(changeRow));
}

/** @param {KeyChange} change */
function changeRow({ key, before, after, written, dropped, attempted }) {
  const name = h(
    "th",
    { scope: "row" },
    h("code", {}, key),
    dropped && badge("write dropped", "warn"),
  );
  const isShared = /^(user|app):/.test(key);
  const old = () =>
    slot(before, isShared && (written || dropped) ? "not seen by this call" : "not recorded");
  if (!written && !dropped) {
    return h("tr", {}, name, h("td", {}, old()), h("td", {}, absent("only read")));
  }

  const result = dropped ? attempted : after;
  const now = () => slot(result, dropped ? "too large to keep" : "not recorded");
  const style = { class: dropped ? "dropped" : "written" };
  const values = [before?.value, result?.value];
  if (
    values.includes(undefined) ||
    values.every((value) => oneLine(value).length <= CELL_COLUMNS)
  ) {
    return h("tr", style, name, h("td", {}, old()), h("td", { class: "new" }, now()));
  }
  const whole = disclosure("Whole values", () => facts({ Before: old(), After: now() }));
  return h("tr", style, name, h("td", { colspan: 2 }, diffView(values[0], values[1]), whole));
}

/**
 * @param {Slot | undefined} held
 * @param {string} whyUnknown
 */
function slot(held, whyUnknown) {
  if (!held) return absent(whyUnknown);
  return "value" in held ? jsonBlock(held.value, CELL_COLUMNS) : absent("unset");
}

/** @param {string} why */
const absent = (why) => h("em", { class: "muted" }, why);
