// Scripts, and the calls that they make.

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { useInspector } from "./harness.js";
import { button, fact, scope, sees, send } from "./steps.js";

const inspector = useInspector({ edit: (agent) => `${agent}\n[code]\n` });

// The first use of scripts makes the Python interpreter, which can take minutes.
beforeEach(() => inspector.server.say("first", "python 1"));

/** Opens one of a script's calls, and gives the cells of its first row of state. */
async function openInner(run, index) {
  const call = run.locator(".call .call").nth(index);
  await call.locator("summary").click();
  await call.locator("tbody tr").waitFor();
  return call.locator("tbody tr").locator("th, td").allTextContents();
}

test("a script shows its code and its calls, with what each one saw or lost", async (t) => {
  const page = await inspector.open(t);
  const code = 'add_item("figs", 1)\nadd_item("figs", 2)';
  const kept = await send(page, `python ${code}`);
  await kept.locator("summary", { hasText: "2 calls" }).click();
  assert.equal(await fact(kept, "Script"), code);
  assert.deepEqual(await openInner(kept, 1), ["session:cart", '{ "figs": 1 }', '{ "figs": 3 }']);

  const failed = await send(page, `python ${code}\nraise ValueError("no")`);
  await failed.locator("summary").click();
  await sees(failed.locator(".failure"), "ValueError: no");
  assert.deepEqual(await failed.locator(".call .call .badge").allTextContents(), [
    "rolled back",
    "rolled back",
  ]);
  assert.deepEqual(await openInner(failed, 1), [
    "session:cartwrite dropped",
    '{ "figs": 4 }',
    '{ "figs": 6 }',
  ]);

  await page.getByRole("tab", { name: "Replay" }).click();
  await button(page, "Replay calls").click();
  await page
    .getByRole("button", { name: /^add_item .*\/1$/ })
    .first()
    .click();
  await kept.locator(".call .call[open] > summary:focus", { hasText: '"quantity": 1' }).waitFor();
});

test("a script that waits shows its code, the calls that it has made, and the one that needs approval", async (t) => {
  const page = await inspector.open(t);
  const code = 'add_item("figs")\nclear_cart()\nadd_item("plums")';
  const run = await send(page, `python ${code}`);
  assert.equal(await run.locator(".code").textContent(), code);
  assert.deepEqual(await run.locator(".tool").allTextContents(), [
    "run_python",
    "add_item",
    "clear_cart",
  ]);
  assert.deepEqual(await openInner(run, 0), ["session:cart", "{}", '{ "figs": 1 }']);
  await button(run, "Approve").click();
  await run.locator("summary", { hasText: "3 calls" }).waitFor();
  await sees(scope(page, "Session"), '{ "plums": 1 }');
});

test("an image that a call returns is shown with the call", async (t) => {
  const page = await inspector.open(t);
  const image = await page.screenshot({ clip: { x: 0, y: 0, width: 20, height: 10 } });
  const block = { type: "image", mimeType: "image/png", data: image.toString("base64") };
  const run = await send(page, `python ${JSON.stringify([block])}`);
  await run.locator("summary", { hasText: "1 attachment" }).click();
  await run.locator('canvas[width="20"][height="10"]').waitFor();
});

test("each question of a standalone script is answered in turn", async (t) => {
  const args = { code: 'add_item("figs")\nremove_item("figs")\nclear_cart()\n"done"' };
  const call = () =>
    inspector.server.api("POST", "sessions/own/calls", { tool: "run_python", args, id: "1" });
  await call();
  const page = await inspector.open(t, { session: "own" });
  for (const tool of ["remove_item", "clear_cart"]) {
    await button(page.getByRole("group", { name: `Approval of ${tool}` }), "Approve").click();
  }
  await page.locator("summary", { hasText: "3 calls" }).waitFor();
  assert.equal(await page.getByRole("article").count(), 1);
  assert.equal((await call()).result.value, "done");
});
