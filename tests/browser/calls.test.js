// What an opened call shows.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import { button, fact, openCall, runNumbered, scope, sees, send, sessionOf } from "./steps.js";

const inspector = useInspector();

test("a call shows its arguments, result, time, and state before and after", async (t) => {
  const page = await inspector.open(t);
  await send(page, "Add 2 apples to my cart");
  const run = await send(page, "Add 3 apples to my cart");
  assert.equal(await run.locator(".answer").textContent(), 'Your cart now holds {"apples":5}.');
  assert.deepEqual(await openCall(run), ["session:cart", '{ "apples": 2 }', '{ "apples": 5 }']);
  assert.deepEqual(JSON.parse(await fact(run, "Arguments")), { item: "apples", quantity: 3 });
  assert.equal(await fact(run, "Result"), '{ "apples": 5 }');
  assert.match(await run.locator("summary").textContent(), /\d m?sok$/);

  await page.reload();
  await sees(scope(page, "Session"), '{ "apples": 5 }');
  await page.locator("[aria-current=true]").waitFor();
  assert.equal(await page.getByRole("article").count(), 2);
  assert.equal(await page.locator("[aria-current=true] code").textContent(), sessionOf(page));
});

test("a big integer keeps its digits", async (t) => {
  const page = await inspector.open(t);
  const run = await send(page, "Add 9007199254740993 peas to my cart");
  await openCall(run);
  assert.equal(await run.locator("ins").textContent(), ".peas: 9007199254740993");
});

test("markup in a message, a result, a log and a key shows as text", async (t) => {
  const page = await inspector.open(t);
  const [text, key] = ["<img src=x onerror=alert(1)>", "<b>key</b>"];
  const run = await send(page, `Save ${text} as ${key}`);
  assert.equal(await run.locator(".message").textContent(), `Save ${text} as ${key}`);
  assert.equal(await run.locator(".answer").textContent(), `Saved ${text}`);
  assert.deepEqual(await openCall(run), [`session:${key}`, "unset", `"${text}"`]);
  assert.equal(JSON.parse(await fact(run, "Result"))[1].value, text);
  assert.equal(await fact(run, "Logs"), `${text}\n`);
  await sees(scope(page, "Session"), key);
  assert.equal(await page.locator("b, img[src=x]").count(), 0);
});

test("a decimal keeps its stored digits", async (t) => {
  const { server } = inspector;
  await server.api("PUT", "sessions/prices/state/price", "19.90");
  await server.api(
    "POST",
    "sessions/prices/calls",
    '{"tool": "ops", "args": {"ops": [{"get": "price"}, {"set": "price", "value": 20.00}]}}',
  );
  const page = await inspector.open(t, { session: "prices" });
  const call = page.getByRole("article");
  assert.deepEqual(await openCall(call), ["session:price", "19.90", "20.00"]);
  assert.match(await fact(call, "Arguments"), /20\.00/);
  await sees(scope(page, "Session"), /^20\.00$/);
});

test("an old call shows what it saw, after the initial value has been edited", async (t) => {
  const server = await ownServer(t);
  await server.say("s", "Add 2 apples to my cart", { user: "ada" });
  await server.say("s", 'ops [{"add": "n", "by": 1}]', { user: "ada" });
  await server.say("s", 'ops [{"add": "user:visits", "by": 1}]', { user: "ada" });
  await server.say("s", 'ops [{"add": "user:visits", "by": 1}]', { user: "ada" });
  await server.say("s", 'ops [{"set": "user:visits", "value": 0}]', { user: "ada" });
  const page = await inspector.open(t, { server, session: "s" });
  const added =
    "[context.edited]\n[state.session.n]\ninitial = 7\n[state.user.visits]\ninitial = 7\n";
  await server.editAgent(
    (agent) => agent.replace("initial = {}", "initial = { pears = 9 }") + added,
  );
  await page.getByLabel("context:edited").waitFor();

  const rows = [];
  for (const run of await page.getByRole("article").all()) rows.push(await openCall(run));
  assert.deepEqual(rows, [
    ["session:cart", "{}", '{ "apples": 2 }'],
    ["session:n", "unset", "1"],
    ["user:visits", "unset", "1"],
    ["user:visits", "1", "2"],
    ["user:visits", "not seen by this call", "0"],
  ]);
});

test("a change to a large value is shown as a diff", async (t) => {
  const { server } = inspector;
  const rows = Array.from({ length: 2000 }, (_, id) => ({ id, stock: 5 }));
  const before = {
    rows,
    log: [1, 2, 3],
    note: `${"a".repeat(500)} old ${"b".repeat(500)}`,
    gone: null,
  };
  await server.api("PUT", "sessions/large/state/shelf", before);
  const value = {
    rows: rows.with(1234, { id: 1234, stock: 4 }),
    log: [0, 1, 2, 3],
    note: before.note.replace("old", "new"),
  };
  await server.say("large", `ops ${JSON.stringify([{ set: "shelf", value }])}`);

  const page = await inspector.open(t, { session: "large" });
  const run = runNumbered(page, 1);
  await openCall(run);
  const note = (word) => `.note: "…${"a".repeat(29)} ${word} ${"b".repeat(29)}…"`;
  const lines = async (tag) => (await run.locator(tag).allTextContents()).sort();
  assert.deepEqual(await lines("del"), [".gone: null", note("old"), ".rows[1234].stock: 5"]);
  assert.deepEqual(await lines("ins"), [".log[0]: 0", note("new"), ".rows[1234].stock: 4"]);
  await run.getByText("Whole values").click();
  assert.deepEqual(JSON.parse(await fact(run, "Before")), before);
});

test("a failed call shows the write that was dropped", async (t) => {
  const page = await inspector.open(t);
  await send(page, "Save tea as drink");
  const run = await send(
    page,
    'ops [{"get": "drink"}, {"set": "drink", "value": "milk"}, {"fail": "no"}]',
  );
  assert.deepEqual(await openCall(run), ["session:drinkwrite dropped", '"tea"', '"milk"']);
  await sees(scope(page, "Session"), '"tea"');
});

test("a call shows how long it waited for another's lock", async (t) => {
  // A tool that may reach an origin holds its keys from the start. This one sends no request.
  const grant = `tools = ["shared_ops"]\nhttp = ["${inspector.server.origin}"]`;
  const server = await ownServer(t, { edit: (agent) => agent.replace('tools = ["ops"]', grant) });
  const body = { tool: "shared_ops", args: { ops: [{ sleep_ms: 1000 }] } };
  const calls = await Promise.all(
    ["a", "b"].map((id) => server.api("POST", `sessions/${id}/calls`, body)),
  );
  const [, later] = calls.sort((a, b) => a.waited_ms - b.waited_ms);

  const page = await inspector.open(t, { server, session: later.session });
  await page.locator(".call > summary", { hasText: /waited \d/ }).click();
  assert.match(await fact(page, "Waited"), /^[\d.]+ m?s, for locks/);
});

test("a standalone call is listed in its place, and its caller's answer is shown", async (t) => {
  const { server } = inspector;
  const call = (body) => server.api("POST", "sessions/mixed/calls", body);
  await call({ tool: "add_item", args: { item: "figs" }, id: "1", run: "order-7" });
  await server.say("mixed", "Hello");
  await call({ tool: "clear_cart", id: "2" });

  const page = await inspector.open(t, { session: "mixed" });
  const [first, , last] = [0, 1, 2].map((index) => page.getByRole("article").nth(index));
  await sees(last, "needs approval");
  assert.deepEqual(await page.locator("article h3").allTextContents(), [
    "Standalone call",
    "Run 1",
    "Standalone call",
  ]);
  await sees(first, "shares run order-7");
  assert.deepEqual(await openCall(first), ["session:cart", "{}", '{ "figs": 1 }']);
  assert.ok(await button(page, "Send").isEnabled());

  await call({ tool: "clear_cart", id: "2", approve: true });
  await last.locator(".badge", { hasText: "ok" }).waitFor();
});
