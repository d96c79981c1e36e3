/**
 * Runs tools under Node, on in-memory state and stubbed HTTP.
 *
 * ```ts
 * const cell = new Harness({ "session:count": 2 });
 * assert.equal(await cell.call(count, { by: 3 }), 5);
 * assert.deepEqual(cell.state, { "session:count": 5 });
 * ```
 *
 * Importing this wraps the global `fetch`, so that during a call it reaches only the stubs.
 *
 * @module
 */

import { AsyncLocalStorage } from "node:async_hooks";

import { provideHost, type WireResponse } from "./host.ts";
import { parse, stringify } from "./json.ts";
import { MemoryHost, Store } from "./memory.ts";
import { bytesOf, HttpRequest } from "./message.ts";
import { check } from "./schema.ts";
import type { Tool } from "./tool.ts";

const calls = new AsyncLocalStorage<MemoryHost>();
provideHost(() => calls.getStore());

const realFetch = globalThis.fetch;
globalThis.fetch = async (input, init) => {
  const host = calls.getStore();
  if (!host) return realFetch(input, init);
  const request = new Request(input, init);
  const { status, headers, body } = host.send({
    method: request.method,
    url: request.url,
    headers: [...request.headers],
    body: new Uint8Array(await request.arrayBuffer()),
  });
  return new Response(body.length > 0 ? body.slice() : null, { status, headers });
};

/** A stubbed response. By default it is an empty 200. */
export interface Stub {
  status?: number;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
}

/** A stand-in for the host, which grants each tool exactly what it declares. */
export class Harness {
  /** What is stored, by `scope:key`. Read, change or replace it between calls. */
  state: Record<string, unknown>;
  /** The HTTP requests that tools have sent, oldest first. */
  readonly requests: HttpRequest[] = [];
  readonly #stubs = new Map<string, WireResponse>();
  #lastCall: Promise<unknown> = Promise.resolve();

  constructor(state: Record<string, unknown> = {}) {
    this.state = new Store(state).toObject();
  }

  /** Answers each request with this method and URL, from `http` or from `fetch`. */
  stub(method: string, url: string, { status = 200, headers = {}, body = "" }: Stub = {}): void {
    const response = { status, headers: Object.entries(headers), body: bytesOf(body) };
    this.#stubs.set(route(method, url), response);
  }

  /**
   * Calls a tool, and gives its result as the JSON data that the model would get. If the tool
   * throws, this rejects, and none of its writes are kept. Calls take turns.
   */
  call<Input, Result>(tool: Tool<Input, Result>, args?: NoInfer<Input>): Promise<Result> {
    const result = this.#lastCall.then(() => this.#run(tool, stringify(args ?? {})));
    this.#lastCall = result.catch(() => undefined);
    return result as Promise<Result>;
  }

  async #run(tool: Tool, args: string): Promise<unknown> {
    const store = new Store(this.state);
    const host = new MemoryHost(tool, store, (request) => {
      this.requests.push(new HttpRequest(request));
      return this.#stubs.get(route(request.method, request.url));
    });
    const result = parse(await calls.run(host, () => tool.invoke(args)));
    if (tool.output) await check(tool.output, result, "result");
    this.state = store.toObject();
    return result;
  }
}

function route(method: string, url: string): string {
  return `${method.toUpperCase()} ${new URL(url).href}`;
}
