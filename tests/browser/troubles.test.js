// What the page says when something changes or fails behind it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import { button, runNumbered, scope, sees, send, sessionLink, sessionOf } from "./steps.js";

const inspector = useInspector();

test("the token is asked for until it is right, and kept for the tab", async (t) => {
  const server = await ownServer(t, { token: "open-sesame" });
  const page = await inspector.open(t, { server, refusals: [401] });
  await page.getByLabel("Bearer token").fill("wrong");
  await button(page, "Connect").click();
  await sees(page, "The server refused that token.");
  await page.getByLabel("Bearer token").fill("open-sesame");
  await button(page, "Connect").click();
  await sees(page, "No sessions yet.");
  await send(page, "Add 2 apples to my cart");

  await page.reload();
  await sees(scope(page, "Session"), '{ "apples": 2 }');
  const stored = await page.evaluate(() => [Object.values(sessionStorage), localStorage.length]);
  assert.deepEqual(stored, [["open-sesame"], 0]);
});

test("dismissing the token's dialog leaves a way back to it", async (t) => {
  const server = await ownServer(t, { token: "sesame" });
  await server.say("s", "Hello");
  const page = await inspector.open(t, { server, session: "s", refusals: [401] });
  await page.getByLabel("Bearer token").press("Escape");
  await sees(page.getByRole("alert"), "needs a bearer token");
  await sees(page, "This session could not be loaded.");

  await button(page, "Enter token").click();
  await page.getByLabel("Bearer token").fill("sesame");
  await button(page, "Connect").click();
  await sees(runNumbered(page, 1), "Hello.");
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("a session that is deleted elsewhere says so", async (t) => {
  const page = await inspector.open(t, { refusals: [404] });
  await send(page, "Add 2 apples to my cart");
  const id = sessionOf(page);
  await sessionLink(page, id).waitFor();
  await inspector.server.api("DELETE", `sessions/${id}`);
  await sees(page, "This session has been deleted.");
  assert.equal(await page.getByRole("article").count(), 0);
  assert.equal(await scope(page, "Session").count(), 0);
  await sessionLink(page, id).waitFor({ state: "detached" });
  await sees(await send(page, "Add 1 pear to my cart"), 'holds {"pear":1}');
});

test("a broken agent file is reported until it is mended", async (t) => {
  const server = await ownServer(t);
  const page = await inspector.open(t, { server });
  await server.editAgent((agent) => `${agent}\n[broken`);
  await sees(page.getByRole("alert"), "still runs the agent as it was");
  await sees(await send(page, "Hello"), "Hello.");
  await server.editAgent((agent) => agent);
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("the page says when it cannot reach the server, and catches up afterwards", async (t) => {
  const page = await inspector.open(t, { refusals: ["offline"] });
  await send(page, "Hello");
  await page.context().setOffline(true);
  await sees(page.getByRole("alert"), "This page is not up to date.");
  await inspector.server.say(sessionOf(page), "Add 2 apples to my cart");
  await page.context().setOffline(false);
  await runNumbered(page, 2).waitFor();
  await page.getByRole("alert").waitFor({ state: "detached" });
});
