/** Scopes, keys, and the patterns with which a tool asks for them. */

const SCOPES = ["call", "run", "session", "user", "app", "context", "config", "runtime"] as const;
const MAX_KEY_BYTES = 256;
const encoder = new TextEncoder();

export const KEY_RULE =
  "a key is 1 to 256 bytes of UTF-8 with no control character, and does not end in `*`";

export type ScopeName = (typeof SCOPES)[number];

/** One key or, if `key` ends in `*`, every key with that prefix. */
export interface Pattern {
  readonly scope: ScopeName;
  readonly key: string;
}

export function isReadOnly(scope: ScopeName): boolean {
  return scope === "context" || scope === "config" || scope === "runtime";
}

/** Whether `text` obeys {@link KEY_RULE}. */
export function isKey(text: string): boolean {
  return isPrefix(text) && text !== "" && !text.endsWith("*");
}

/** Whether a key could start with `text`. It has no regex, which each cell would compile anew. */
export function isPrefix(text: unknown): boolean {
  if (typeof text !== "string") return false;
  for (const character of text) {
    const isControl = character < " " || (character >= "\x7f" && character <= "\x9f");
    const isLoneSurrogate = character.length === 1 && character >= "\ud800" && character < "\ue000";
    if (isControl || isLoneSurrogate) return false;
  }
  return byteLength(text) <= MAX_KEY_BYTES;
}

export function byteLength(text: string): number {
  return encoder.encode(text).length;
}

/** Reads `scope:key`, or a bare session key. */
export function parsePattern(text: string): Pattern {
  const colon = text.indexOf(":");
  const name = colon < 0 ? "session" : text.slice(0, colon);
  const key = text.slice(colon + 1);
  const scope = SCOPES.find((known) => known === name);
  if (!scope) {
    throw new TypeError(
      `unknown scope \`${name}\` in \`${text}\`; use one of ${SCOPES.join(", ")}`,
    );
  }
  if (!(key.endsWith("*") ? isPrefix(key.slice(0, -1)) : isKey(key))) {
    throw new TypeError(
      `${JSON.stringify(text)} is neither a key nor a prefix and \`*\`; ${KEY_RULE}`,
    );
  }
  return { scope, key };
}

export function covers(pattern: Pattern, scope: ScopeName, key: string): boolean {
  if (pattern.scope !== scope) return false;
  return pattern.key.endsWith("*") ? key.startsWith(pattern.key.slice(0, -1)) : key === pattern.key;
}
