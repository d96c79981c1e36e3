import type { WireMessage, WireRequest, WireResponse } from "./host.ts";
import { parse } from "./json.ts";

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function bytesOf(body: unknown): Uint8Array {
  if (typeof body === "string") return encoder.encode(body);
  if (body instanceof Uint8Array) return body;
  throw new TypeError("`body` is a string or a Uint8Array; did you mean `json`?");
}

class Message {
  /** Names are in lower case, and repeats are joined by commas. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Uint8Array;

  constructor(wire: WireMessage) {
    const headers = new Map<string, string>();
    for (const [spelling, value] of wire.headers) {
      const name = spelling.toLowerCase();
      const earlier = headers.get(name);
      headers.set(name, earlier === undefined ? value : `${earlier}, ${value}`);
    }
    this.headers = Object.fromEntries(headers);
    this.body = wire.body;
  }

  /** The body as UTF-8, with U+FFFD for bytes that are not. */
  text(): string {
    return decoder.decode(this.body);
  }

  /** The body, parsed as JSON. */
  json(): unknown {
    return parse(this.text());
  }
}

/** An HTTP request that a tool sent. */
export class HttpRequest extends Message {
  readonly method: string;
  readonly url: string;

  constructor(wire: WireRequest) {
    super(wire);
    this.method = wire.method;
    this.url = wire.url;
  }
}

/** An HTTP response, with its whole body. */
export class HttpResponse extends Message {
  readonly status: number;
  /** Whether the status is 2xx. */
  readonly ok: boolean;

  constructor(wire: WireResponse) {
    super(wire);
    this.status = wire.status;
    this.ok = wire.status >= 200 && wire.status < 300;
  }
}
