// Run these with `npm test`. They need no build.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Harness } from "./toolcell/testing.ts";
import { count } from "./tools.ts";

test("adds to what is there", async () => {
  const cell = new Harness({ "session:count": 2 });
  assert.equal(await cell.call(count, { by: 3 }), 5);
  assert.deepEqual(cell.state, { "session:count": 5 });
});
