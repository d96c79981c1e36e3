// What a run shows between its message and its answer.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import { hold, inTurn, startModel } from "./model.js";
import { button, sees, send, start } from "./steps.js";

const inspector = useInspector();

/** The run's thinking, notes, text and calls, from top to bottom. */
const outline = (run) =>
  run.locator(".note strong, .remark, .call .tool, .answer, .error").allTextContents();

test("thinking, reminders and text between calls are shown in order, with cached tokens", async (t) => {
  const usage = {
    prompt_tokens: 1000,
    completion_tokens: 10,
    prompt_tokens_details: { cached_tokens: 900 },
  };
  const { held, release } = hold();
  const useModel = await startModel(
    t,
    inTurn(
      {
        thinking: "They want fruit.",
        text: "Apples first.",
        calls: [["add_item", { item: "apples" }]],
        usage,
      },
      { text: "Now a look.", calls: [["view_cart", {}]], usage },
      { thinking: "Nearly there.", text: "All done.", usage, held },
    ),
  );
  const edit = (agent) => `reminder = "The cart holds {cart}."\n${useModel(agent)}`;
  const page = await inspector.open(t, { server: await ownServer(t, { edit }) });
  const run = await start(page, "Some fruit, please");
  const beginning = [
    "Reminder",
    "Thinking",
    "Apples first.",
    "add_item",
    "Reminder",
    "Now a look.",
    "view_cart",
  ];
  await sees(run, "All done.");
  await sees(run, "Nearly there.");
  assert.deepEqual(await outline(run), [...beginning, "All done."]);

  release();
  await sees(run, "3,030 tokens, 2,700 cached");
  await page.reload();
  await sees(run, "All done.");
  assert.deepEqual(await outline(run), [...beginning, "Thinking", "All done."]);
  await sees(run, 'The cart holds {"apples":1}.');
  await run.getByText("Thinking").first().click();
  await sees(run.locator(".note > p"), "They want fruit.");
  await page.getByRole("tab", { name: "Tokens" }).click();
  await sees(page, "The cache served 90% of the input.");
});

test("text that was cut off is shown before the error", async (t) => {
  const edit = await startModel(t, inTurn({ text: "The three best are", finish: "length" }));
  const page = await inspector.open(t, { server: await ownServer(t, { edit }) });
  const [text, error] = await outline(await send(page, "Which are best?"));
  assert.equal(text, "The three best are");
  assert.match(error, /^model: /);
});

test("a compaction is shown with its summary", async (t) => {
  const server = await ownServer(t, {
    edit: (agent) => `${agent}\n[history]\ncompact_at = 4000\n`,
  });
  let compaction;
  for (let turn = 0; turn < 20 && !compaction; turn++) {
    compaction = (await server.say("s", `Hello ${"word ".repeat(400)}`)).compactions?.[0];
  }
  const page = await inspector.open(t, { server, session: "s" });
  const run = page.getByRole("article").last();
  await run.getByText(`${compaction.messages_summarised} messages summarised`).click();
  assert.equal(await run.locator(".note > p").textContent(), compaction.summary);
  assert.deepEqual(await outline(run), ["Summary request", "Compaction", "Hello."]);
});

test("an attachment is previewed and downloaded, on a server that needs a token", async (t) => {
  const server = await ownServer(t, { token: "sesame" });
  const image = await readFile(new URL("../../docs/inspector.png", import.meta.url));
  await server.say("s", "Hello", {
    attachments: [{ name: "<b>shot</b>.png", data: image.toString("base64") }],
  });
  const page = await inspector.open(t, { server, session: "s", refusals: [401] });
  await page.getByLabel("Bearer token").fill("sesame");
  await button(page, "Connect").click();

  await page
    .getByRole("img", { name: "<b>shot</b>.png" })
    .and(page.locator('[width="480"]'))
    .waitFor();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "<b>shot</b>.png").click(),
  ]);
  assert.ok(image.equals(await readFile(await download.path())));
});
