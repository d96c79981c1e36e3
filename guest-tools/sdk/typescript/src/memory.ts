/** The host's rules for state and HTTP, over memory. Only tests load this. */

import { Buffer } from "node:buffer";

import { HttpError, Refusal } from "./errors.ts";
import type { Host, WireRequest, WireResponse } from "./host.ts";
import { parse, stringify } from "./json.ts";
import { byteLength, covers, isReadOnly, parsePattern } from "./keys.ts";
import type { Pattern, ScopeName } from "./keys.ts";
import type { Tool } from "./tool.ts";

const MAX_VALUE_BYTES = 1 << 20;

type Responder = (request: WireRequest) => WireResponse | undefined;

/** JSON text by `scope:key`. */
export class Store extends Map<string, string> {
  constructor(state: Record<string, unknown>) {
    super();
    for (const [name, value] of Object.entries(state)) {
      const { scope, key } = parsePattern(name);
      this.set(`${scope}:${key}`, stringify(value));
    }
  }

  /** The values that outlive a call. */
  toObject(): Record<string, unknown> {
    const kept = [...this].filter(([name]) => !name.startsWith("call:"));
    return Object.fromEntries(kept.map(([name, text]) => [name, parse(text)]));
  }
}

/** The host of one call. */
export class MemoryHost implements Host {
  readonly #store: Store;
  readonly #respond: Responder;
  readonly #origins: readonly string[];
  readonly #writable: Pattern[];
  readonly #readable: Pattern[];

  constructor(tool: Tool, store: Store, respond: Responder) {
    this.#store = store;
    this.#respond = respond;
    this.#origins = tool.origins;
    this.#writable = [{ scope: "call", key: "*" }, ...tool.writes];
    this.#readable = [{ scope: "config", key: "*" }, ...tool.reads, ...this.#writable];
  }

  getState(scope: ScopeName, key: string): string | undefined {
    if (key.endsWith("*")) return stringify(this.#list({ scope, key }));
    if (!allows(this.#readable, scope, key)) throw undeclared("read", `${scope}:${key}`);
    return this.#store.get(`${scope}:${key}`);
  }

  setState(scope: ScopeName, key: string, value: string | undefined): void {
    const name = `${scope}:${key}`;
    if (isReadOnly(scope)) throw new Refusal("denied", `\`${name}\` is read-only`);
    if (!allows(this.#writable, scope, key)) throw undeclared("write", name);
    if (value === undefined) {
      this.#store.delete(name);
    } else if (byteLength(value) > MAX_VALUE_BYTES) {
      throw new Refusal("limit", `the value for \`${name}\` is over 1 MiB`);
    } else if (hasLoneSurrogate(value)) {
      throw new Refusal("invalid", `the value for \`${name}\` holds a lone surrogate`);
    } else {
      this.#store.set(name, value);
    }
  }

  send(request: WireRequest): WireResponse {
    const { method, url } = request;
    if (!this.#origins.some((origin) => reaches(origin, url))) {
      throw new HttpError(`the tool may not reach \`${url}\`; add it to \`origins\``);
    }
    const response = this.#respond(request);
    if (!response) throw new HttpError(`no stub for ${method} ${url}; add one with \`stub\``);
    return response;
  }

  #list(prefix: Pattern): string[] {
    return [...this.#store.keys()]
      .map(parsePattern)
      .filter(({ scope, key }) => covers(prefix, scope, key) && allows(this.#readable, scope, key))
      .map(({ key }) => key)
      .sort((a, b) => Buffer.from(a).compare(Buffer.from(b)));
  }
}

function allows(patterns: Pattern[], scope: ScopeName, key: string): boolean {
  return patterns.some((pattern) => covers(pattern, scope, key));
}

function undeclared(verb: "read" | "write", name: string): Refusal {
  return new Refusal("denied", `the tool may not ${verb} \`${name}\`; add it to \`${verb}s\``);
}

/** `JSON.stringify` escapes a surrogate only if it is alone. */
function hasLoneSurrogate(json: string): boolean {
  return json.replaceAll("\\\\", "").includes("\\ud");
}

function reaches(origin: string, url: string): boolean {
  if (!URL.canParse(url)) return false;
  if (origin === "*") return true;
  const allowed = new URL(origin);
  const target = new URL(url);
  const hostMatches = allowed.hostname.startsWith("*")
    ? target.hostname.endsWith(allowed.hostname.slice(1))
    : target.hostname === allowed.hostname;
  return (
    hostMatches &&
    target.protocol === allowed.protocol &&
    target.port === allowed.port &&
    isUnder(target.pathname, allowed.pathname)
  );
}

/** Compares whole segments, so `/v2` and `/v2/x` are under `/v2`, but `/v2x` is not. */
function isUnder(path: string, base: string): boolean {
  return path === base || path.startsWith(base.endsWith("/") ? base : `${base}/`);
}
