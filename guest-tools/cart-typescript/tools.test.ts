import assert from "node:assert/strict";
import { test } from "node:test";

import { Harness } from "./toolcell/testing.ts";
import { add_item, clear_cart, remove_item, view_cart } from "./tools.ts";

test("adds to what is there", async () => {
  const cell = new Harness({ "session:cart": { apple: 1 } });
  await cell.call(add_item, { item: "apple" });
  await cell.call(add_item, { item: "pear", quantity: 3 });
  assert.deepEqual(await cell.call(view_cart), { apple: 2, pear: 3 });
});

test("removes some of an item, or all of it", async () => {
  const cell = new Harness({ "session:cart": { apple: 3, pear: 2, plum: 1 } });
  await cell.call(remove_item, { item: "apple", quantity: 1 });
  await cell.call(remove_item, { item: "pear" });
  assert.deepEqual(await cell.call(remove_item, { item: "plum", quantity: 5 }), { apple: 2 });
});

test("cannot remove what is not there", async () => {
  const call = new Harness().call(remove_item, { item: "constructor" });
  await assert.rejects(call, /constructor is not in the cart/);
});

test("clearing deletes the key", async () => {
  const cell = new Harness({ "session:cart": { apple: 1 } });
  assert.deepEqual(await cell.call(clear_cart), {});
  assert.deepEqual(cell.state, {});
});
