// Starts the server and the browser, and watches each page for errors and stray requests.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, before } from "node:test";
import { chromium } from "playwright-core";

const { TOOLCELL, TOOLCELL_PAGE, PATH } = process.env;

/** Gives a file's tests one browser and one server, which takes `serverOptions`. */
export function useInspector(serverOptions) {
  const shared = {
    /** Opens the page, on the shared server unless `server` is given. */
    open: (t, { server = shared.server, ...options } = {}) =>
      openPage(t, shared.browser, server, options),
  };
  const browser = startBrowser();
  const server = startServer(serverOptions);
  const started = Promise.all([browser, server]);
  before(async () => {
    [shared.browser, shared.server] = await started;
  });
  after(() => Promise.all([browser.then((own) => own.close()), server.then((own) => own.stop())]));
  return shared;
}

/** A server for one test alone. */
export async function ownServer(t, options) {
  const server = await startServer(options);
  // Its page polls, and so must be closed first. A test's hooks run in the order that they were added.
  t.after(() => Promise.all(server.pages.map((page) => page.close())).then(server.stop));
  return server;
}

/** Serves a copy of agent.toml, as `edit` changes it, on a free loopback port and, by default, a new database. */
async function startServer({ token, database, edit = (text) => text } = {}) {
  assert.ok(TOOLCELL, "set TOOLCELL to the binary to test, or run scripts/check-browser");
  const folder = await mkdtemp(path.join(tmpdir(), "toolcell-browser-"));
  const original = await readFile(path.join(import.meta.dirname, "agent.toml"), "utf8");
  const absolute = original.replace(/"([^"]+\.(?:wasm|toml))"/g, (_, file) =>
    JSON.stringify(path.join(import.meta.dirname, file)),
  );
  const editAgent = (change) => writeFile(path.join(folder, "agent.toml"), change(absolute));
  await editAgent(edit);

  database ??= path.join(folder, "state.db");
  const args = ["serve", "--listen", "127.0.0.1:0", "--db", database];
  const child = spawn(TOOLCELL, args, {
    cwd: folder,
    env: { ...process.env, TOOLCELL_TOKEN: token },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "close");
  const origin = await new Promise((resolve, reject) => {
    let log = "";
    child.stderr.on("data", (chunk) => {
      const ready = /listening on (\S+)\s/.exec((log += chunk));
      if (ready) resolve(ready[1]);
    });
    exited.then(() => reject(new Error(`the server stopped:\n${log}`)), reject);
  });
  const crash = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  const stop = async () => {
    await crash();
    await rm(folder, { recursive: true, force: true });
  };
  /** Sends a request that must succeed, as another client would. A string is sent as it is. */
  const api = async (method, route, body) => {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(`${origin}/v1/${route}`, { method, headers, body: text });
    const answer = await response.text();
    assert.ok(response.ok, answer);
    return answer && JSON.parse(answer);
  };
  const say = (session, message, more) =>
    api("POST", `sessions/${session}/runs`, { message, ...more });
  return { origin, database, pages: [], crash, stop, editAgent, api, say };
}

async function startBrowser() {
  const candidates = PATH.split(path.delimiter).map((folder) => path.join(folder, "chromium"));
  const executablePath = candidates.find((candidate) => existsSync(candidate));
  assert.ok(executablePath, "chromium is not on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Opens the inspector for one test. The test fails if a request leaves the server's origin, or if
 * the console shows any error but those in `refusals`: HTTP statuses, or "offline" for no answer.
 */
async function openPage(t, browser, { origin, pages }, { session, refusals = [], ...options }) {
  const context = await browser.newContext({
    viewport: { width: 1360, height: 860 },
    locale: "en-US",
    ...options,
  });
  context.setDefaultTimeout(20_000);
  const page = await context.newPage();
  pages.push(page);
  const [errors, origins] = [new Set(), new Set()];
  context.on("request", (request) => origins.add(new URL(request.url()).origin));
  page.on("pageerror", (error) => errors.add(error.stack));
  page.on("console", (message) => {
    if (message.type() !== "error") return;
    const status = /^Failed to load resource: .* status of (\d+)/.exec(message.text());
    if (message.text().startsWith("Failed to load resource: net::")) errors.add("offline");
    else errors.add(status ? Number(status[1]) : message.text());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(errors, new Set(refusals));
    assert.deepEqual([...origins], [origin]);
  });
  if (TOOLCELL_PAGE) await servePageFromDisk(context, origin);
  await page.goto(session ? `${origin}/#${new URLSearchParams({ session })}` : origin);
  return page;
}

/** Replaces the page that the binary embeds, so that a change to it needs no build. */
function servePageFromDisk(context, origin) {
  const isPage = (url) => url.origin === origin && /^\/(page\/.+)?$/.test(url.pathname);
  return context.route(isPage, (route) => {
    const name = path.basename(new URL(route.request().url()).pathname) || "index.html";
    const headers = { "content-security-policy": "default-src 'self'" };
    return route.fulfill({ path: path.join(TOOLCELL_PAGE, name), headers });
  });
}
