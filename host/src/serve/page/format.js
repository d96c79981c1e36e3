// Numbers and times, as people read them.

/** @import { Usage } from "./types.js" */

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Usage} usage */
export const totalTokens = (usage) => usage.input_tokens + usage.output_tokens;

/** @param {Usage} usage */
export function tokens(usage) {
  const all = count(totalTokens(usage), "token");
  return usage.cached_tokens ? `${all}, ${usage.cached_tokens.toLocaleString()} cached` : all;
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return count(size, "byte");
  return size < 2 ** 20 ? `${(size / 1024).toFixed(1)} KiB` : `${(size / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {string} digest */
export const shortDigest = (digest) => digest.replace("sha256:", "").slice(0, 12);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Number(ms.toFixed(ms < 10 ? 2 : 0))} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : `${(ms / 60_000).toFixed(1)} min`;
}

/**
 * The time, with the date unless that is today.
 * @param {string} timestamp
 */
export function moment(timestamp) {
  const date = new Date(timestamp);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "short" });
}

/** @param {(string | false | null | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
