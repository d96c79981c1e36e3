import assert from "node:assert/strict";
import { test } from "node:test";

import { http, tool } from "../src/index.ts";
import { Harness } from "../src/testing.ts";

const API = "https://api.example.com";
const call = (cell, run, origin = API) =>
  cell.call(tool({ description: "", origins: [origin], run }));

test("sends a query and JSON, and reads the response", async () => {
  const cell = new Harness();
  const stub = { status: 404, headers: { "X-Why": "no" }, body: '"é"' };
  cell.stub("POST", `${API}/o?a=1&q=%C3%A9+x`, stub);
  const result = await call(cell, () => {
    const options = { params: { q: "é x" }, headers: { "X-Id": "7" }, json: null };
    const response = http.post(`${API}/o?a=1`, options);
    return [response.status, response.ok, response.headers, response.json()];
  });
  assert.deepEqual(result, [404, false, { "x-why": "no" }, "é"]);
  assert.deepEqual(cell.requests[0].headers, { "x-id": "7", "content-type": "application/json" });
  assert.equal(cell.requests[0].text(), "null");
});

test("fetch meets the same stubs and origins", async () => {
  const cell = new Harness();
  cell.stub("PUT", API, { body: "reçu" });
  const put = async () => (await fetch(API, { method: "PUT", body: "café" })).text();
  assert.equal(await call(cell, put), "reçu");
  assert.equal(cell.requests[0].text(), "café");
  await assert.rejects(call(cell, put, "https://other.example.com"), /add it to `origins`/);
});

test("reaches a declared origin", async () => {
  const wildcards = ["https://*.example.com", "https://*", "*"];
  for (const origin of [API, "https://API.example.com:443", ...wildcards]) {
    const cell = new Harness();
    cell.stub("GET", API, { body: "hello" });
    assert.equal(await call(cell, () => http.get(API).text(), origin), "hello");
  }
});

test("does not reach another", async () => {
  for (const [origin, url] of [
    [API, "http://api.example.com"],
    [API, `${API}:8443`],
    [API, `${API}.example.org`],
    [`${API}/v2/`, `${API}/v1/`],
    [`${API}/v2`, `${API}/v2x`],
    ["https://*", `${API}:8443`],
    ["https://*.example.com", "https://example.com"],
  ]) {
    const cell = new Harness();
    cell.stub("GET", url);
    const get = () => http.get(url);
    await assert.rejects(call(cell, get, origin), { name: "HttpError", message: /`origins`/ });
    assert.deepEqual(cell.requests, []);
  }
});

test("fails a request that has no stub", async () => {
  const get = () => http.get(API);
  await assert.rejects(call(new Harness(), get), /no stub for GET/);
});

test("refuses a bad body", async () => {
  const post = (options) => call(new Harness(), () => http.post(API, options));
  await assert.rejects(post({ body: "a", json: 1 }), /not both/);
  await assert.rejects(post({ body: {} }), /did you mean `json`/);
});
