/**
 * Blocking, whole-body HTTP, to the origins that the tool declares and the agent file grants. The
 * host follows no redirect and never retries. The global `fetch` obeys the same rules.
 *
 * @module
 */

import { currentHost } from "./host.ts";
import { stringify } from "./json.ts";
import { bytesOf, HttpResponse } from "./message.ts";

export type { HttpResponse as Response };

export interface Options {
  /** Added to the URL's query. */
  params?: Record<string, string | number | boolean>;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** A body to send as JSON. */
  json?: unknown;
}

/**
 * Sends a request, and returns the response whatever its status.
 *
 * @throws `HttpError` if the URL is not granted, or no response arrives.
 */
export function request(method: string, url: string, options: Options = {}): HttpResponse {
  const { params, body, json } = options;
  if (body !== undefined && json !== undefined) {
    throw new TypeError("a request has one body; give `body` or `json`, not both");
  }
  const headers = new Map(json === undefined ? [] : [["content-type", "application/json"]]);
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    headers.set(name.toLowerCase(), value);
  }
  const response = currentHost().send({
    method: method.toUpperCase(),
    url: params ? withQuery(url, params) : url,
    headers: [...headers],
    body: bytesOf(json === undefined ? (body ?? "") : stringify(json)),
  });
  return new HttpResponse(response);
}

/** Sends a GET request. See {@link request}. */
export function get(url: string, options?: Options): HttpResponse {
  return request("GET", url, options);
}

/** Sends a POST request. See {@link request}. */
export function post(url: string, options?: Options): HttpResponse {
  return request("POST", url, options);
}

function withQuery(url: string, params: NonNullable<Options["params"]>): string {
  const target = new URL(url);
  for (const [name, value] of Object.entries(params)) {
    target.searchParams.append(name, String(value));
  }
  return target.href;
}
