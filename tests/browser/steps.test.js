// What a run shows between its message and its answer.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import { hold, inTurn, startModel } from "./model.js";
import { button, messageBox, sees, send, start } from "./steps.js";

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

test("files are chosen, pasted or dropped, and stay with their draft until it has run", async (t) => {
  const page = await inspector.open(t, { refusals: [400, 404] });
  const image = await page.screenshot({ clip: { x: 0, y: 0, width: 20, height: 10 } });
  const attached = () => page.locator("#files code").allTextContents();
  const choose = async (name, buffer) => {
    const [chooser] = await Promise.all([
      page.waitForEvent("filechooser"),
      button(page, "Attach").click(),
    ]);
    await chooser.setFiles({ name, mimeType: "image/png", buffer });
  };
  const bring = (name) =>
    messageBox(page).evaluate(
      (box, [name, content]) => {
        const data = new DataTransfer();
        const size = name === "huge.png" ? 21 * 2 ** 20 : content;
        data.items.add(new File([new Uint8Array(size)], name));
        const options = { clipboardData: data, dataTransfer: data, bubbles: true };
        const isPasted = name === "pasted.png";
        box.dispatchEvent(
          isPasted ? new ClipboardEvent("paste", options) : new DragEvent("drop", options),
        );
      },
      [name, [...image]],
    );

  await choose("<b>notes</b>.png", Buffer.from("These are only words."));
  for (const name of ["pasted.png", "dropped.png", "huge.png"]) await bring(name);
  await sees(page.getByRole("alert"), "a message may have 20.0 MiB");
  assert.deepEqual(await attached(), ["<b>notes</b>.png", "pasted.png", "dropped.png"]);

  // The server refuses the first file. Without it, the model fails on a message with no text.
  await button(page, "Send").click();
  await sees(page.getByRole("alert"), /attachments\[0\].*; convert it/);
  await button(page, "Remove <b>notes</b>.png").click();
  await button(page, "Send").click();
  await sees(page.getByRole("alert"), "no rule of the script matches");
  assert.deepEqual(await attached(), ["pasted.png", "dropped.png"]);

  const run = await send(page, "Hello");
  await run.locator('canvas[width="20"][height="10"]').nth(1).waitFor();
  assert.deepEqual(await run.locator("figure button").allTextContents(), [
    "pasted.png",
    "dropped.png",
  ]);
  assert.deepEqual(await attached(), []);

  await choose("later.png", image);
  await button(page, "New session").click();
  assert.deepEqual(await attached(), []);
});
