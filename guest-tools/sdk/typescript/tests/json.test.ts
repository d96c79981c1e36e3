import assert from "node:assert/strict";
import { test } from "node:test";

import { parse, stringify } from "../src/json.ts";

test("keeps every digit of an integer", () => {
  const text = '{"__proto__":[9007199254740993,-18446744073709551617,0.1,7],"s":"\\"12\\\\"}';
  assert.deepEqual(parse(text), {
    ["__proto__"]: [9007199254740993n, -18446744073709551617n, 0.1, 7],
    s: '"12\\',
  });
  assert.equal(stringify(parse(text)), text);
});

test("gives back a number as a number, however large", () => {
  const numbers = [Number.MAX_SAFE_INTEGER, 2 ** 53, 1e20, -1e300];
  assert.deepEqual(parse(stringify(numbers)), numbers);
});

test("finds a large integer beside a long string", () => {
  const value = ['x"'.repeat(300_000), 2n ** 64n];
  assert.deepEqual(parse(stringify(value)), value);
});

test("honours toJSON, and leaves out an undefined member", () => {
  assert.equal(stringify({ a: undefined, b: new Date(0) }), '{"b":"1970-01-01T00:00:00.000Z"}');
});

test("refuses what JSON.stringify would quietly lose", () => {
  for (const value of [
    undefined,
    [undefined],
    NaN,
    new Map(),
    new Set(),
    Promise.resolve(),
    test,
  ]) {
    assert.throws(() => stringify(value), /is not JSON/);
  }
});
