// Answering a call that waits.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import { inTurn, startModel } from "./model.js";
import {
  button,
  fact,
  messageBox,
  openCall,
  runNumbered,
  scope,
  sees,
  send,
  sessionOf,
} from "./steps.js";

const inspector = useInspector();

test("one call is rejected and another approved", async (t) => {
  const page = await openWithFruit(t);
  const rejected = await send(page, "Clear my cart");
  await button(rejected, "Reject").click();
  await button(rejected, "Fork here").waitFor();
  assert.equal(await rejected.locator("summary .badge").textContent(), "rejected");

  const approved = await send(page, "Clear my cart");
  await button(approved, "Approve").click();
  await button(approved, "Fork here").waitFor();
  assert.deepEqual(await openCall(approved), [
    "session:cart",
    '{\n  "apples": 1,\n  "pears": 1\n}',
    "unset",
  ]);
  await scope(page, "Session").getByText("apples").waitFor({ state: "detached" });
});

const waitingFor = (page, item) =>
  page.getByRole("group", { name: "Approval of remove_item" }).filter({ hasText: item });

/** Opens a new session whose cart has an apple and a pear. */
async function openWithFruit(t, options) {
  const session = crypto.randomUUID();
  await inspector.server.api("PUT", `sessions/${session}/state/cart`, { apples: 1, pears: 1 });
  return inspector.open(t, { session, ...options });
}

test("a double click approves only the first of two calls", async (t) => {
  const page = await openWithFruit(t);
  const run = await send(page, "Remove apples and pears");
  assert.deepEqual(await run.locator(".call .badge").allTextContents(), ["waiting", "not started"]);
  const answers = [];
  page.on("request", (request) => request.url().endsWith("/resume") && answers.push(request));
  // A separate click, made as soon as the second question appears.
  await run.evaluate((element) => {
    const observer = new MutationObserver(() => {
      const prompt = element.querySelector(".prompt");
      if (!prompt?.textContent.includes("pears")) return;
      observer.disconnect();
      setTimeout(() => prompt.querySelector(".primary").click(), 0);
    });
    observer.observe(element, { childList: true, subtree: true });
  });
  await button(run, "Approve").dblclick();

  // The second half of a double click, however late it comes.
  await button(waitingFor(page, "pears"), "Approve").hover();
  await waitingFor(page, "pears")
    .getByRole("button", { name: "Approve", disabled: false })
    .waitFor();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button(page, "Refresh").click();
  await sees(scope(page, "Session"), '{ "pears": 1 }');
  assert.equal(answers.length, 1);

  await button(run, "Approve").click();
  await sees(run, "Removed.");
});

test("the model is told why a call was rejected", async (t) => {
  const page = await openWithFruit(t);
  const run = await send(page, "Remove apples");
  await run.getByLabel("Reason for rejecting").fill("They are a gift");
  await run.getByRole("button", { name: "Reject", disabled: false }).waitFor();
  await page.keyboard.press("Enter");
  await sees(run.locator(".answer"), /^The tool answered: .*They are a gift/);
});

test("a call is approved with other arguments, once they are usable", async (t) => {
  const page = await openWithFruit(t, { refusals: [400] });
  const run = await send(page, "Remove apples");
  await button(run, "Edit arguments").click();
  const editor = run.getByRole("textbox", { name: "Arguments" });
  assert.deepEqual(JSON.parse(await editor.inputValue()), { item: "apples" });
  for (const [text, problem] of [
    ["{item", "not JSON"],
    ['{"item": 5}', "string"],
  ]) {
    await editor.fill(text);
    await button(run, "Approve").click();
    await sees(page.getByRole("alert"), problem);
    assert.equal(await editor.inputValue(), text);
  }
  await editor.fill('{"item": "pears"}');
  await button(run, "Approve").click();
  await sees(scope(page, "Session"), '{ "apples": 1 }');

  await page.reload();
  await run.locator("summary", { hasText: "edited" }).click();
  assert.equal(await fact(run, "Arguments"), '{ "item": "pears" }');
  assert.equal(await fact(run, "Requested"), '{ "item": "apples" }');
});

test("the page warns that a message rejects the waiting call, and Enter alone does not send it", async (t) => {
  const page = await inspector.open(t);
  const run = await send(page, "Clear my cart");
  await sees(page, "A new message rejects it");
  await messageBox(page).fill("Hello");
  await messageBox(page).press("Enter");
  await button(page, "Reject and send").and(page.locator(":focus")).waitFor();
  assert.equal(
    (await inspector.server.api("GET", `sessions/${sessionOf(page)}`)).status,
    "waiting",
  );

  await page.keyboard.press("Enter");
  await sees(runNumbered(page, 2), "Hello.");
  await sees(run, /^cancelled: /);
  await button(page, "Send").waitFor();
  assert.equal(await page.getByText("A new message rejects it").count(), 0);
});

test("characters that are unseen, or that reorder text, are shown as escapes", async (t) => {
  const args = { item: "a\u202egnp.exe\u{e0041}\u200b é 👩‍🌾" };
  await inspector.server.api("POST", "sessions/unseen/calls", { tool: "remove_item", args });
  const page = await inspector.open(t, { session: "unseen" });
  const shown = String.raw`"item": "a\u202egnp.exe\udb40\udc41\u200b é 👩‍🌾"`;
  assert.equal(await page.locator(".prompt pre").textContent(), `{ ${shown} }`);
  await button(page, "Edit arguments").click();
  const text = await page.getByRole("textbox", { name: "Arguments" }).inputValue();
  assert.ok(text.includes(shown));
  assert.deepEqual(JSON.parse(text), args);
});

test("standalone calls are answered in any order, and their callers get the outcomes", async (t) => {
  const { server } = inspector;
  await server.api("PUT", "sessions/own/state/cart?user=ada", { apples: 1, pears: 1, figs: 1 });
  const call = (item) => {
    const body = { tool: "remove_item", args: { item }, id: "call_0", user: "ada" };
    return server.api("POST", "sessions/own/calls", body);
  };
  for (const item of ["apples", "pears", "plums"]) await call(item);

  const page = await inspector.open(t, { session: "own" });
  const answer = async (index, name) => {
    const article = page.getByRole("article").nth(index);
    await button(article, name).click();
    await article.locator("summary").waitFor();
  };
  await waitingFor(page, "pears").getByLabel("Reason for rejecting").fill("Keep them");
  await answer(1, "Reject");
  await button(waitingFor(page, "plums"), "Edit arguments").click();
  await page.getByRole("textbox", { name: "Arguments" }).fill('{"item": "figs"}');
  await answer(2, "Approve");
  await answer(0, "Approve");

  await sees(scope(page, "Session"), '{ "pears": 1 }');
  assert.equal(await page.getByRole("article").count(), 3);
  assert.match((await call("pears")).error.message, /Keep them/);
  assert.deepEqual((await call("plums")).args, { item: "figs" });
});

test("a secret goes with its own session's messages and approvals, and is not kept", async (t) => {
  const received = [];
  const site = createServer((request, response) => {
    received.push(request.headers.authorization);
    response.end();
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const calls = [["shared_ops", { ops: [{ fetch: origin }] }]];
  const useModel = await startModel(t, inTurn({ calls }, { text: "Done." }));
  const grants = `tools = ["shared_ops"]
    approve = ["shared_ops"]
    http = ["${origin}"]
    secrets = [{ origin = "${origin}", header = "Authorization", value = "Bearer {secret:shop}" }]`;
  const edit = (agent) => useModel(agent).replace('tools = ["ops"]', grants);
  const page = await inspector.open(t, { server: await ownServer(t, { edit }), refusals: [400] });
  const secret = page.getByLabel("secret:shop");

  await secret.fill("first");
  const run = await send(page, "Ask the shop");
  await button(page, "New session").click();
  assert.equal(await secret.inputValue(), "");
  await page.goBack();
  await run.waitFor();
  assert.equal(await secret.inputValue(), "first");

  await page.reload();
  await button(run, "Approve").click();
  await sees(page.getByRole("alert"), "the run began with the secret `shop`");
  await secret.fill("second");
  await button(run, "Approve").click();
  await sees(run, "Done.");
  assert.deepEqual(received, ["Bearer second"]);
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
});
