import { isContainer, stringify } from "./json.ts";

/** `denied` without a grant, `invalid` for a bad key or value, `limit` for too much. */
export type RefusalKind = "denied" | "invalid" | "limit";

/** The host would not read or write a key. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly kind: RefusalKind;

  constructor(kind: RefusalKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** The URL is not granted, or no response arrived. An error status is not one of these. */
export class HttpError extends Error {
  override readonly name = "HttpError";
}

/** Unlike `instanceof`, it also knows the errors of the bindings, which have their own globals. */
export function isError(value: unknown): value is Error {
  return isContainer(value) && typeof value.name === "string" && typeof value.message === "string";
}

/** The text of whatever was thrown. It never throws itself. */
export function messageOf(error: unknown): string {
  try {
    const reason: unknown = isError(error) ? error.message || error.name : error;
    return typeof reason === "string" ? reason : stringify(reason);
  } catch {
    return "the tool threw a value that cannot be shown";
  }
}
