// JSON whose numbers keep their digits, such as 19.90, in browsers that have `JSON.rawJSON`.

const { rawJSON } = /** @type {{rawJSON?: (source: string) => unknown}} */ (JSON);

/** A number that JavaScript would write differently. It still works in arithmetic. */
class Digits extends Number {
  #source;

  /** @param {string} source */
  constructor(source) {
    super(source);
    this.#source = source;
  }

  toJSON() {
    return rawJSON?.(this.#source);
  }
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  if (typeof value !== "number" || !rawJSON || !context?.source) return value;
  return context.source === String(value) ? value : new Digits(context.source);
}

/** @param {string} text */
export const parse = (text) => JSON.parse(text, keepDigits);

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isObject = (value) =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** @type {(a: unknown, b: unknown) => boolean} */
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * Characters that cannot be seen, or that reorder the text around them. The two joiners are left
 * out, because emoji and several scripts need them.
 */
const UNSEEN = /(?![\u200c\u200d])[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]/gu;

/**
 * Writes each such character as JSON's escape for it, so that a value cannot pass for another.
 * @param {string} text
 */
export function escapeUnseen(text) {
  /** @param {string} unit */
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(UNSEEN, (character) => character.split("").map(escape).join(""));
}

/** @param {unknown} value */
export const indented = (value) => escapeUnseen(JSON.stringify(value, null, 2));

/** @param {unknown} value */
export function oneLine(value) {
  // A line break inside a string is escaped, so each one here is layout.
  return indented(value).replace(/\n */g, " ");
}

/**
 * On one line if that fits in `columns`, or else indented.
 * @param {unknown} value
 */
export function pretty(value, columns = 60) {
  const line = oneLine(value);
  return line.length <= columns ? line : indented(value);
}
