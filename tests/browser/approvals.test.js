// Answering a call that waits.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useInspector } from "./harness.js";
import {
  button,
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
  const page = await inspector.open(t);
  await send(page, "Add 2 apples to my cart");
  const rejected = await send(page, "Clear my cart");
  await button(rejected, "Reject").click();
  await button(rejected, "Fork here").waitFor();
  assert.equal(await rejected.locator("summary .badge").textContent(), "rejected");

  const approved = await send(page, "Clear my cart");
  await button(approved, "Approve").click();
  await button(approved, "Fork here").waitFor();
  assert.deepEqual(await openCall(approved), ["session:cart", '{ "apples": 2 }', "unset"]);
  await scope(page, "Session").getByText("apples").waitFor({ state: "detached" });
});

const waitingFor = (page, item) =>
  page.getByRole("group", { name: "Approval of remove_item" }).filter({ hasText: item });

async function openWithFruit(t) {
  const page = await inspector.open(t);
  for (const item of ["apples", "pears"]) await send(page, `Add 1 ${item} to my cart`);
  return page;
}

test("a double click approves only the first of two calls", async (t) => {
  const page = await openWithFruit(t);
  const run = await send(page, "Remove apples and pears");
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
  await button(run, "Reject").click();
  await sees(run.locator(".answer"), /^The tool answered: .*They are a gift/);
});

test("a call is approved with other arguments, once they are usable", async (t) => {
  const page = await inspector.open(t, { refusals: [400] });
  for (const item of ["apples", "pears"]) await send(page, `Add 1 ${item} to my cart`);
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
