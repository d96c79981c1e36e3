/** JSON that keeps every digit of an integer: one past 2^53 is a `bigint`. */

type Container = Record<string, unknown>;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;
const INTEGER = /^-?\d+$/;

export function parse(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!hasHugeNumber(value)) return value;
  // Node 20 does not show a reviver the source text, so parse again with each number quoted.
  const quoted = text.replace(STRING_OR_NUMBER, (token, digits?: string) =>
    digits ? `"${digits}"` : token,
  );
  return restoreDigits(value, JSON.parse(quoted));
}

/** Like `JSON.stringify`, but it writes a `bigint`, and throws where that would lose data. */
export function stringify(input: unknown): string {
  const value = hasToJson(input) ? input.toJSON() : input;
  if (value === null || typeof value === "string" || typeof value === "boolean") {
    return JSON.stringify(value);
  }
  if (typeof value === "bigint") return value.toString();
  if (typeof value === "number" && Number.isFinite(value)) {
    // With an exponent it is read back as a number, not a `bigint`.
    return isHuge(value) ? value.toExponential() : JSON.stringify(value);
  }
  if (Array.isArray(value)) return `[${Array.from(value, stringify).join(",")}]`;
  if (isContainer(value) && !(Symbol.toStringTag in value)) {
    const members = Object.keys(value)
      .filter((key) => value[key] !== undefined)
      .map((key) => `${JSON.stringify(key)}:${stringify(value[key])}`);
    return `{${members.join(",")}}`;
  }
  const what = typeof value === "number" ? value.toString() : kindOf(value);
  throw new TypeError(`${what} is not JSON; use null, a string, number, array or plain object`);
}

/** Removes the prototype of each object in parsed JSON, so that any text is safe as a key. */
export function dropPrototypes(value: unknown): unknown {
  if (isContainer(value)) {
    if (!Array.isArray(value)) Object.setPrototypeOf(value, null);
    Object.values(value).forEach(dropPrototypes);
  }
  return value;
}

export function isContainer(value: unknown): value is Container {
  return typeof value === "object" && value !== null;
}

function isHuge(value: unknown): boolean {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

function hasHugeNumber(value: unknown): boolean {
  return isContainer(value) ? Object.values(value).some(hasHugeNumber) : isHuge(value);
}

/** `quoted` is the same tree as `value`, with the source text in place of each number. */
function restoreDigits(value: unknown, quoted: unknown): unknown {
  if (isContainer(value) && isContainer(quoted)) {
    for (const key of Object.keys(value)) value[key] = restoreDigits(value[key], quoted[key]);
  }
  const isInteger = isHuge(value) && typeof quoted === "string" && INTEGER.test(quoted);
  return isInteger ? BigInt(quoted) : value;
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return isContainer(value) && typeof value.toJSON === "function";
}

/** Such as `Undefined`, `Function`, `Map` or `Promise`. */
function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}
