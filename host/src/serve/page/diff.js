// The places where two JSON values differ.

import { h } from "./dom.js";
import { count } from "./format.js";
import { isObject, isSame, oneLine } from "./json.js";

const MAX_SHOWN = 100;
/** How many unchanged characters are shown on each side of a change in a long string. */
const MARGIN = 30;

/** @typedef {{path: string, before?: unknown, after?: unknown}} Difference */

/**
 * @param {unknown} before
 * @param {unknown} after
 */
export function diffView(before, after) {
  const all = [...differences(before, after, "")];
  if (all.length === 0) return h("em", { class: "muted" }, "written with the same value");
  const more = all.length - MAX_SHOWN;
  return h(
    "div",
    { class: "diff" },
    ...all.slice(0, MAX_SHOWN).flatMap(cells),
    more > 0 && h("em", { class: "muted" }, `and ${count(more, "more change")}`),
  );
}

/** @param {Difference} difference */
function cells({ path, before, after }) {
  const label = path && `${path}: `;
  const [old, now] =
    typeof before === "string" && typeof after === "string"
      ? changedParts(before, after)
      : [before, after];
  return [
    old === undefined ? h("span", {}) : h("del", {}, label + oneLine(old)),
    now === undefined ? h("span", {}) : h("ins", {}, label + oneLine(now)),
  ];
}

/**
 * Two strings, without most of the text that they share at each end.
 * @param {string} before
 * @param {string} after
 */
function changedParts(before, after) {
  const texts = [[...before], [...after]];
  const { start, end } = sharedEnds(texts[0], texts[1]);
  return texts.map((text) => {
    const part = text.slice(Math.max(0, start - MARGIN), text.length - end + MARGIN).join("");
    return `${start > MARGIN ? "…" : ""}${part}${end > MARGIN ? "…" : ""}`;
  });
}

/**
 * @param {unknown} before Undefined if there was nothing at this path.
 * @param {unknown} after
 * @param {string} path
 * @returns {Generator<Difference>}
 */
function* differences(before, after, path) {
  if (Array.isArray(before) && Array.isArray(after)) {
    // With the shared ends left out, one inserted item does not make all later ones differ.
    const { start, end } = sharedEnds(before, after);
    const [old, now] = [before, after].map((list) => list.slice(start, list.length - end));
    for (let index = 0; index < Math.max(old.length, now.length); index++) {
      yield* differences(old[index], now[index], `${path}[${start + index}]`);
    }
  } else if (isObject(before) && isObject(after)) {
    const [old, now] = [before, after].map((object) => new Map(Object.entries(object)));
    for (const name of new Set([...old.keys(), ...now.keys()])) {
      const step = /^[a-z_]\w*$/i.test(name) ? `.${name}` : `[${oneLine(name)}]`;
      yield* differences(old.get(name), now.get(name), path + step);
    }
  } else if (!isSame(before, after)) {
    yield { path, before, after };
  }
}

/**
 * How many items two lists share at their start, and how many others at their end.
 * @param {unknown[]} a
 * @param {unknown[]} b
 */
function sharedEnds(a, b) {
  /** @type {(x: unknown, y: unknown) => boolean} */
  const same = (x, y) => x === y || isSame(x, y);
  const most = Math.min(a.length, b.length);
  let start = 0;
  while (start < most && same(a[start], b[start])) start++;
  let end = 0;
  while (start + end < most && same(a.at(-1 - end), b.at(-1 - end))) end++;
  return { start, end };
}
