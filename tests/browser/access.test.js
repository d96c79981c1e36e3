// The keyboard, and small or zoomed windows.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import {
  button,
  messageBox,
  openCall,
  runNumbered,
  sees,
  send,
  sessionLink,
  sessionOf,
} from "./steps.js";

const inspector = useInspector();

test("the keyboard alone sends, approves, opens a call and replays", async (t) => {
  const page = await inspector.open(t);
  const { keyboard } = page;
  const reach = async (target, key) => {
    await target.waitFor();
    for (let presses = 0; presses < 15; presses++) {
      await keyboard.press(key);
      if (!(await target.evaluate((element) => element.matches(":focus")))) continue;
      return assert.equal(
        await target.evaluate((element) => getComputedStyle(element).outlineStyle),
        "solid",
      );
    }
    assert.fail(`${key} does not reach ${target}`);
  };
  await reach(button(page, "Skip to the message box"), "Tab");
  await keyboard.press("Enter");
  await keyboard.type("Clear my cart\n");
  await reach(page.getByRole("button", { name: "Approve", disabled: false }), "Shift+Tab");
  await keyboard.press("Enter");
  await button(page, "Fork here").waitFor();
  await reach(page.locator("article summary"), "Shift+Tab");
  await keyboard.press("Enter");
  await page.getByRole("rowheader", { name: "session:cart" }).waitFor();
  await reach(page.getByRole("tab", { name: "State" }), "Tab");
  await keyboard.press("End");
  await reach(button(page, "Replay calls"), "Tab");
  await keyboard.press("Space");
  await sees(page, "1 call: 1 same");
});

test("nothing overflows a narrow window, and the theme follows the system", async (t) => {
  const page = await inspector.open(t, { viewport: { width: 360, height: 740 } });
  await openCall(await send(page, `Add 2 ${"x".repeat(200)} to my cart`));
  for (const pane of await page.locator("html, #conversation, #state").all()) {
    assert.equal(await pane.evaluate((element) => element.scrollWidth - element.clientWidth), 0);
  }
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
});

test("the list of sessions is one stop for Tab, and keeps its focus as it changes", async (t) => {
  const server = await ownServer(t);
  for (let number = 10; number < 70; number++) await server.say(`s${number}`, "Hello");
  const page = await inspector.open(t, { server });
  const { keyboard } = page;
  const hasFocus = (target) => target.evaluate((element) => element === document.activeElement);
  const tabsTo = async (target) => {
    let presses = 0;
    for (; presses < 20 && !(await hasFocus(target)); presses++) await keyboard.press("Tab");
    return presses;
  };
  assert.equal(await tabsTo(sessionLink(page, "s69")), 5);
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await page.getByRole("heading", { name: "s68" }).waitFor();

  await server.say("s68", "Hello again");
  await sees(page.getByRole("link").first(), "s68");
  assert.ok(await hasFocus(sessionLink(page, "s68")));
  assert.equal(await tabsTo(page.getByRole("region", { name: "Conversation" })), 3);
});

test("an open call keeps its focus while its session grows", async (t) => {
  const page = await inspector.open(t);
  const run = await send(page, "Add 2 apples to my cart");
  await openCall(run);
  await inspector.server.say(sessionOf(page), "Hello");
  await runNumbered(page, 2).waitFor();
  assert.equal(await run.locator("[open] > summary:focus").count(), 1);
});

test("a long approval hides none of its arguments, and stays in view as the message box grows", async (t) => {
  const args = { item: "figs", padding: Array(100).fill(0) };
  await inspector.server.api("POST", "sessions/long/calls", { tool: "remove_item", args });
  const page = await inspector.open(t, { session: "long" });
  const shown = page.locator(".prompt pre");
  assert.equal(await shown.evaluate((element) => element.scrollHeight - element.clientHeight), 0);

  await messageBox(page).fill("A line\n".repeat(8));
  await page.waitForFunction(() => {
    const bottomOf = (selector) => document.querySelector(selector).getBoundingClientRect().bottom;
    return bottomOf(".answers") <= bottomOf("#conversation");
  });
});

// At 200% zoom, a window has half as many CSS pixels each way.
for (const [width, height] of [
  [1280, 600],
  [1920, 700],
]) {
  test(`the conversation and the controls are usable at 200% zoom in ${width}×${height}`, async (t) => {
    const viewport = { width: width / 2, height: height / 2 };
    const page = await inspector.open(t, { viewport, deviceScaleFactor: 2 });
    const run = await send(page, "Clear my cart");
    const box = await page.getByRole("region", { name: "Conversation" }).boundingBox();
    assert.ok(box.height >= 190, `it is ${box.height} pixels high`);
    await button(run, "Approve").click();
    await button(run, "Fork here").waitFor();
    await sees(await send(page, "Hello"), "Hello.");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
  });
}
