// Finding, opening and forking sessions.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ownServer, useInspector } from "./harness.js";
import {
  button,
  openSession,
  runNumbered,
  scope,
  sees,
  send,
  sessionLink,
  sessionOf,
} from "./steps.js";

const inspector = useInspector();

test("a fork opens with the state of its run, and a taken id is refused", async (t) => {
  const page = await inspector.open(t, { refusals: [409] });
  const first = await send(page, "Add 2 apples to my cart");
  await send(page, "Add 1 pear to my cart");
  await button(first, "Fork here").click();
  await page.getByLabel("New session id").fill(sessionOf(page));
  await button(page, "Create fork").click();
  await page.getByRole("dialog").getByRole("alert").waitFor();

  await page.getByLabel("New session id").fill("a fork/#1?");
  await button(page, "Create fork").click();
  await page.getByRole("heading", { name: "a fork/#1?" }).waitFor();
  await sees(scope(page, "Session"), '{ "apples": 2 }');
  assert.equal(sessionOf(page), "a fork/#1?");
  assert.equal(await page.getByRole("article").count(), 1);
});

test("a fork is refused an id that could not be opened", async (t) => {
  const page = await inspector.open(t);
  await button(await send(page, "Hello"), "Fork here").click();
  await page.getByLabel("New session id").fill("..");
  await button(page, "Create fork").click();
  await sees(page.getByRole("dialog").getByRole("alert"), "cannot be part of a URL");
  const { sessions } = await inspector.server.api("GET", "sessions?search=..");
  assert.deepEqual(sessions, []);

  // An export can still bring one.
  const exported = await inspector.server.api("GET", `sessions/${sessionOf(page)}/export`);
  await inspector.server.api("POST", "sessions", { ...exported, session: ".." });
  await button(page, "Close").click();
  await sessionLink(page, "..").click();
  await sees(page.getByRole("region", { name: "Conversation" }), "cannot be part of a URL");
});

test("300 sessions come latest first, with status and first message, search and a filter", async (t) => {
  const server = await ownServer(t);
  await server.say("old", "Clear my cart", { user: "grace" });
  for (let number = 100; number < 399; number++)
    await server.say(`s${number}`, `Hello number ${number}`);
  const page = await inspector.open(t, { server });
  const links = page.getByRole("navigation").getByRole("link");
  const showsOnly = async (id) => {
    await links.nth(1).waitFor({ state: "detached" });
    await sessionLink(page, id).waitFor();
  };
  await sees(links.first(), "Hello number 398");
  assert.equal(await links.count(), 50);
  await button(page, "Load more sessions").click();
  await sees(links.nth(99), "Hello number 299");

  await server.say("s100", "Hello again");
  await sees(links.first(), "Hello number 100");
  assert.equal(await links.count(), 100);

  await page.getByRole("combobox", { name: "Status" }).selectOption("Waiting");
  await showsOnly("old");
  await sees(links.first().locator(".badge"), "waiting");
  await page.getByRole("searchbox").fill("number");
  await sees(page, "No session matches.");
  await page.getByRole("combobox", { name: "Status" }).selectOption("All");
  for (const [text, id] of [
    ["NUMBER 123", "s123"],
    ["grace", "old"],
    ["s201", "s201"],
  ]) {
    await page.getByRole("searchbox").fill(text);
    await showsOnly(id);
  }

  await openSession(page, "s201");
  await button(page, "New session").click();
  await sees(page, "Send a message to begin");
  await page.goBack();
  await sees(page.getByRole("article"), "Hello number 201");
});

test("a session of 5,000 turns opens on its latest runs, and loads no others until asked", async (t) => {
  const { server } = inspector;
  const { run } = await server.say("seed", "Read nothing");
  const exported = await server.api("GET", "sessions/seed/export");
  const turn = (number) =>
    JSON.parse(JSON.stringify(exported.journal).replace(run, `run-${number}`));
  const journal = Array.from({ length: 5000 }, (_, number) => turn(number)).flat();
  await server.api("POST", "sessions?as=long", { ...exported, journal });

  const page = await inspector.open(t);
  const bodies = [];
  page.on(
    "response",
    (response) => response.url().includes("/sessions/long") && bodies.push(response.body()),
  );
  await openSession(page, "long");
  assert.equal(await page.getByRole("article").count(), 30);
  assert.ok(Buffer.concat(await Promise.all(bodies)).length < 100_000);
  const top = async (number) => (await runNumbered(page, number).boundingBox()).y;
  assert.ok((await top(5000)) < page.viewportSize().height);

  await button(page, "Show earlier runs").scrollIntoViewIfNeeded();
  const before = await top(4971);
  await button(page, "Show earlier runs").click();
  await runNumbered(page, 4941).waitFor();
  assert.ok(Math.abs((await top(4971)) - before) < 2);

  await server.say("long", "Hello");
  await sees(runNumbered(page, 5001), "Hello.");
  assert.equal(await page.getByRole("article").count(), 61);
});
