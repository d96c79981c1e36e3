// Sending a message, and following its run.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import { hold, inTurn, startModel } from "./model.js";
import {
  button,
  messageBox,
  openSession,
  runNumbered,
  scope,
  sees,
  send,
  sessionLink,
  sessionOf,
  start,
} from "./steps.js";

const inspector = useInspector();

test("a call shows while it runs, and the run can be cancelled", async (t) => {
  const page = await inspector.open(t);
  const run = await start(page, "Sleep");
  await sees(run.locator(".call"), "running");
  assert.ok(await button(page, "Send").isDisabled());
  await button(page, "Cancel run").click();
  await sees(run, /^cancelled: /);
});

test("a message that the model fails on goes back in the box, with the reason", async (t) => {
  const page = await inspector.open(t, { refusals: [404] });
  const fails = async (runs) => {
    await start(page, "Gibberish");
    await sees(page.getByRole("alert"), "no rule of the script matches");
    await page.getByRole("article").nth(runs).waitFor({ state: "detached" });
    assert.equal(await messageBox(page).inputValue(), "Gibberish");
  };
  await fails(0);
  await sees(page, "Send a message to begin");
  await send(page, "Add 2 apples to my cart");
  await fails(1);
  assert.equal(await page.getByRole("article").count(), 1);
});

test("the user and the context reach a tool", async (t) => {
  const page = await inspector.open(t);
  await page.getByRole("textbox", { name: "User" }).fill("ada");
  await page.getByLabel("context:tenant_id").fill("acme");
  await sees(await send(page, "Read context:tenant_id"), 'Read [{"value":"acme"}]');
  await send(page, "Save tea as user:drink");
  await sees(scope(page, "User"), '"tea"');
  assert.ok(await page.getByRole("textbox", { name: "User" }).isDisabled());
});

test("each session has its own user, context and draft, and a run shows its context", async (t) => {
  const { server } = inspector;
  await server.say("ada", "Hello", { user: "ada", context: { tenant_id: "acme" } });
  await server.say("bob", "Hello", { user: "bob", context: { tenant_id: "12" } });
  await server.say("nobody", "Hello");
  const page = await inspector.open(t);
  const fields = () =>
    Promise.all(
      [
        page.getByRole("textbox", { name: "User" }),
        page.getByLabel("context:tenant_id"),
        messageBox(page),
      ].map((field) => field.inputValue()),
    );

  await openSession(page, "ada");
  await messageBox(page).fill("For Ada");
  assert.deepEqual(await fields(), ["ada", "acme", "For Ada"]);
  await sees(runNumbered(page, 1), 'context:tenant_id = "acme"');

  await openSession(page, "bob");
  assert.deepEqual(await fields(), ["bob", '"12"', ""]);
  await sees(await send(page, "Read context:tenant_id"), 'Read [{"value":"12"}]');

  await openSession(page, "nobody");
  assert.deepEqual(await fields(), ["", "", ""]);
  await openSession(page, "ada");
  assert.deepEqual(await fields(), ["ada", "acme", "For Ada"]);

  await button(page, "New session").click();
  assert.deepEqual(await fields(), ["", "", ""]);
  await sees(await send(page, "Read context:tenant_id"), 'Read [{"unset":true}]');
  assert.equal((await server.api("GET", `sessions/${sessionOf(page)}`)).user, null);
});

test("a run is still followed after leaving its session and coming back", async (t) => {
  const { held, release } = hold();
  const edit = await startModel(t, inTurn({ text: "At last.", held }));
  const page = await inspector.open(t, { server: await ownServer(t, { edit }) });
  const run = await start(page, "Take your time");
  await sees(run, "At last.");
  const id = sessionOf(page);
  await button(page, "New session").click();
  await sees(sessionLink(page, id), "running");

  await openSession(page, id);
  await sees(run, "running");
  assert.equal(await button(run, "Resume").count(), 0);
  assert.ok(await button(page, "Send").isDisabled());
  release();
  await sees(run, "At last.");
  assert.ok(await button(page, "Send").isEnabled());
});

test("a run outlives a reload, and can then be cancelled", async (t) => {
  const page = await inspector.open(t);
  const run = await start(page, "Sleep");
  await sees(run.locator(".call"), "running");
  await page.reload();
  await sees(run.locator(".call"), /ops.*"sleep_ms": 25000.*not finished/);
  await button(page, "Cancel run").click();
  await sees(run, /^cancelled: /);
});

test("an interrupted run says so, and is resumed", async (t) => {
  const edit = await startModel(t, inTurn({ text: "Hel", held: hold().held }, { text: "Hello." }));
  const first = await ownServer(t, { edit });
  const firstPage = await inspector.open(t, { server: first });
  await sees(await start(firstPage, "Hello"), "Hel");
  const session = sessionOf(firstPage);
  await firstPage.close();
  await first.crash();

  const server = await ownServer(t, { edit, database: first.database });
  const page = await inspector.open(t, { server, session });
  await sees(sessionLink(page, session), "interrupted");
  await sees(page, "A new message ends it for good");
  await button(page, "Resume").click();
  await sees(runNumbered(page, 1), "Hello.");
});

test("a run that is cancelled before the first answer is shown", async (t) => {
  const edit = await startModel(t, inTurn({ text: "Well", held: hold().held }));
  const page = await inspector.open(t, { server: await ownServer(t, { edit }) });
  const run = await start(page, "Never mind");
  await sees(run, "Well");
  await button(page, "Cancel run").click();
  await sees(run, /^cancelled: /);
  await sees(sessionLink(page, sessionOf(page)), "Never mind");
  assert.equal(await messageBox(page).inputValue(), "");
});

test("a message that is sent again after its answer was lost runs once", async (t) => {
  const page = await inspector.open(t, { refusals: ["offline"] });
  const loseAnswer = async (route) => {
    await route.fetch();
    await route.abort();
  };
  await page.route(/\/runs$/, loseAnswer, { times: 1 });
  await start(page, "Add 2 apples to my cart");
  await sees(page.getByRole("alert"), "Cannot reach the server");
  await button(page, "Send").click();
  await page.waitForFunction(() => document.querySelector("#message").value === "");

  // Once the server has answered, the same words are a new message.
  await sees(await send(page, "Add 2 apples to my cart"), 'holds {"apples":4}');
  assert.equal(await page.getByRole("article").count(), 2);
});
