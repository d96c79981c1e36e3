// The official TypeScript MCP client. test_mcp_typescript.py gives it a server to reach, in PEER.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  type CallToolResult,
  Client,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const peer: {
  command: [string, ...string[]];
  agent: string;
  url: string | null;
  revision: string;
} = JSON.parse(process.env.PEER ?? assert.fail("run scripts/check-clients"));
const [program, ...options] = peer.command;
const isNew = peer.revision === "2026-07-28";
const usesHandles = isNew && peer.url !== null;
const limit = { timeout: 20_000 };

/** A client, and a function that calls a tool in a session of its own. */
async function connect(t: TestContext, capabilities = {}) {
  const client = new Client(
    { name: "test", version: "1" },
    { capabilities, versionNegotiation: { mode: isNew ? "auto" : "legacy" } },
  );
  t.after(() => client.close());
  await client.connect(
    peer.url
      ? new StreamableHTTPClientTransport(new URL("/mcp", peer.url))
      : new StdioClientTransport({
          command: program,
          args: [...options, "mcp"],
          env: process.env as Record<string, string>,
        }),
  );
  assert.equal(client.getNegotiatedProtocolVersion(), peer.revision);
  // The client checks results against the output schemas of the tools that it has listed.
  const { tools } = await client.listTools();
  const handle = usesHandles ? value(await client.callTool({ name: "toolcell_new_session" })) : {};
  const call = (name: string, args = {}, signal?: AbortSignal) =>
    client.callTool({ name, arguments: { ...args, ...handle } }, { signal });
  return { client, call, tools: new Map(tools.map((tool) => [tool.name, tool])) };
}

function value(result: CallToolResult) {
  assert.ok(!result.isError, JSON.stringify(result.content));
  return result.structuredContent as object;
}

function error(result: CallToolResult) {
  const [block] = result.content;
  assert.ok(result.isError && block?.type === "text", JSON.stringify(result));
  return block.text;
}

function toolcell(...args: string[]) {
  return JSON.parse(execFileSync(program, [...options, "--json", ...args], { encoding: "utf8" }));
}

test("cancelling stops a call", limit, async (t) => {
  const { call } = await connect(t);
  const key = "session:n";
  assert.deepEqual(value(await call("session_increment", { key })), isNew ? 1 : { result: 1 });
  const { session } = toolcell("session", "list").findLast(
    (each: { run_count: number }) => each.run_count > 0,
  );
  const second = () => toolcell("session", "show", session).runs[1];

  const abort = new AbortController();
  const stopped = assert.rejects(
    call("session_increment", { key, sleep_ms: 25_000 }, abort.signal),
  );
  while (!second()) await sleep(50, null, { signal: t.signal });
  abort.abort();
  await stopped;
  while (second().status === "open") await sleep(50, null, { signal: t.signal });

  assert.equal(second().error.kind, "cancelled");
  assert.deepEqual(value(await call("session_increment", { key })), isNew ? 2 : { result: 2 });
});

test("lists tools with their schemas and annotations", limit, async (t) => {
  const { tools } = await connect(t);
  const add = tools.get("add_item");
  assert.equal(add?.description, "Add an item to the cart.");
  assert.deepEqual(add.inputSchema.required, usesHandles ? ["item", "toolcell_session"] : ["item"]);
  assert.deepEqual(add.inputSchema.properties?.item, {
    type: "string",
    description: "The name of the item.",
  });
  assert.deepEqual(add.outputSchema?.additionalProperties, { type: "integer", minimum: 0 });
  assert.equal(tools.get("view_cart")?.annotations?.readOnlyHint, true);
  assert.equal(tools.has("toolcell_new_session"), usesHandles);
});

test("builds a cart that another session cannot see", limit, async (t) => {
  const [mine, theirs] = [await connect(t), await connect(t)];
  assert.deepEqual(value(await mine.call("add_item", { item: "apple", quantity: 2 })), {
    apple: 2,
  });
  assert.deepEqual(value(await theirs.call("view_cart")), {});
  assert.deepEqual(value(await theirs.call("add_item", { item: "fig" })), { fig: 1 });
  assert.deepEqual(value(await mine.call("add_item", { item: "pear" })), { apple: 2, pear: 1 });
  assert.deepEqual(value(await mine.call("view_cart")), { apple: 2, pear: 1 });
  if (usesHandles) {
    const guess = { name: "view_cart", arguments: { toolcell_session: "unknown" } };
    assert.match(error(await theirs.client.callTool(guess)), /toolcell_session/);
  }
});

test("elicitation decides an approval", limit, async (t) => {
  const { client, call } = await connect(t, { elicitation: { form: {} } });
  const asked: string[] = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    asked.push(params.message);
    return asked.length === 1 ? { action: "decline" } : { action: "accept", content: {} };
  });
  await call("add_item", { item: "apple" });
  assert.match(error(await call("clear_cart")), /^rejected: /);
  assert.deepEqual(value(await call("view_cart")), { apple: 1 });
  assert.deepEqual(value(await call("clear_cart")), {});
  assert.deepEqual(value(await call("view_cart")), {});
  assert.deepEqual(
    asked.map((message) => message.includes("clear_cart")),
    [true, true],
  );
});

test("a client without elicitation is refused", limit, async (t) => {
  const { call } = await connect(t);
  await call("add_item", { item: "apple" });
  assert.match(error(await call("clear_cart")), /^rejected: /);
  assert.deepEqual(value(await call("view_cart")), { apple: 1 });
});

test("a reload sends list-changed", limit, async (t) => {
  const { client, tools } = await connect(t);
  assert.ok(!tools.has("session_ops"));
  const changed = new Promise((resolve) => {
    client.setNotificationHandler("notifications/tools/list_changed", resolve);
  });
  if (isNew) await client.listen({ toolsListChanged: true });
  const before = readFileSync(peer.agent, "utf8");
  writeFileSync(peer.agent, before.replace('"text"', '"text", "session_ops"'));
  await changed;
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "session_ops"));
});
