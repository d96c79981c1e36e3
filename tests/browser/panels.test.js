// Tokens, plugins and replay.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import { button, fact, runNumbered, sees, send, sessionOf } from "./steps.js";

const inspector = useInspector();

test("the panels show tokens, grants and a replay", async (t) => {
  const page = await inspector.open(t);
  await send(page, "Add 2 apples to my cart");
  await send(page, "Add 1 pear to my cart");
  const { runs } = await inspector.server.api("GET", `sessions/${sessionOf(page)}`);

  await page.getByRole("tab", { name: "Tokens" }).click();
  await page.getByRole("img", { name: "Tokens per run: 2 runs" }).waitFor();
  assert.deepEqual(
    await page.locator(".figures td:nth-child(2)").allTextContents(),
    runs.map((run) => run.usage.input_tokens.toLocaleString("en-US")),
  );

  await page.getByRole("tab", { name: "Plugins" }).click();
  const cart = page.getByRole("region", { name: "Plugin cart" });
  assert.equal(await fact(cart, "Write"), "session:cart");
  await sees(cart.locator("summary", { hasText: "clear_cart" }), "needs approval");

  await page.getByRole("tab", { name: "Replay" }).click();
  await button(page, "Replay calls").click();
  await sees(page, "2 calls: 2 same, 0 different, 0 skipped");
});

test("a replay runs on either build and says which, and each row opens its call", async (t) => {
  const server = await ownServer(t);
  await server.say("s", "Add 2 apples to my cart");
  for (let turn = 0; turn < 35; turn++) await server.say("s", "Hello");
  const page = await inspector.open(t, { server, session: "s" });
  await page.getByRole("tab", { name: "Plugins" }).click();
  await server.editAgent((agent) =>
    agent.replace("guest-tools/cart", "tests/guests/recart").replace(/approve = .*/, ""),
  );
  await sees(page, "count_items");

  await page.getByRole("tab", { name: "Replay" }).click();
  await button(page, "Replay calls").click();
  await sees(page, "1 call: 0 same, 1 different");
  await sees(page, "Ran on the new build");
  await page.getByLabel("Plugins to use").selectOption("The builds that made the calls");
  await button(page, "Replay calls").click();
  await sees(page, "1 call: 1 same, 0 different");
  await sees(page, "This replay used the old builds");

  assert.equal(await runNumbered(page, 1).count(), 0);
  await page.getByRole("button", { name: /^add_item / }).click();
  await runNumbered(page, 1).locator("[open] > summary:focus").waitFor();
  // The runs between it and the latest 30 are shown only on request.
  assert.equal(await page.getByRole("article").count(), 31);
  await button(page, "Show earlier runs").click();
  await runNumbered(page, 2).waitFor();
  assert.equal(await page.getByRole("article").count(), 36);
});
