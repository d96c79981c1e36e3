// Small pieces that several views share.

import { fill, h } from "./dom.js";
import { pretty } from "./json.js";
/** @import { Child } from "./dom.js" */

/**
 * @param {string} label
 * @param {(event: MouseEvent) => void} action
 */
export function button(label, action, style = "") {
  const element = h("button", { type: "button", class: style }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} label
 * @param {"good" | "bad" | "warn" | "busy" | "plain"} tone
 */
export const badge = (label, tone) => h("span", { class: `badge ${tone}` }, label);

/** @param {string} status That of a run or a session. */
export function statusBadge(status) {
  if (status === "running") return badge(status, "busy");
  return badge(status, status === "waiting" ? "warn" : "bad");
}

/**
 * A line that opens to show more, which is made only then.
 * @param {Child} label
 * @param {() => HTMLElement} content
 */
export function disclosure(label, content) {
  const summary = h("summary", { class: "row" }, label);
  const view = h("details", {}, summary);
  view.addEventListener("toggle", () => fill(view, summary, view.open && content()));
  return view;
}

/** @param {string} text */
export const empty = (text) => h("p", { class: "empty" }, text);

/**
 * @param {unknown} value
 * @param {number} [columns]
 */
export const jsonBlock = (value, columns) => h("pre", {}, pretty(value, columns));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const errorNote = (error) => h("p", { class: "error", role: "alert" }, messageOf(error));

/**
 * Terms beside their values. A term with no value is left out.
 * @param {Record<string, Child>} rows
 */
export function facts(rows) {
  const shown = Object.entries(rows).filter(([, value]) => value);
  return h("dl", {}, ...shown.flatMap(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]));
}

/**
 * @param {string} style
 * @param {string[]} headings
 * @param {HTMLTableRowElement[]} rows
 */
export function table(style, headings, rows) {
  const head = h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)));
  return h("table", { class: style }, h("thead", {}, head), h("tbody", {}, ...rows));
}

/**
 * @param {Child} heading
 * @param {Child[]} cells
 */
export function tableRow(heading, ...cells) {
  return h("tr", {}, h("th", { scope: "row" }, heading), ...cells.map((cell) => h("td", {}, cell)));
}
