import { expect, test } from "vitest";
import { decodeRow, encodeParams, parse, stringify } from "../src/codec.js";

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 9007199254740992n],
  ["-9223372036854775808", -9223372036854775808n],
  ["0.12345678901234568", 0.12345678901234568],
  ["10000000000000000000.0", 1e19],
  ["10000000000000000e2", 1e18],
  ["[9e999,-9e999,9223372036854775807]", [Infinity, -Infinity, 9223372036854775807n]],
  ['{"a":[{"b":9007199254740993}]}', { a: [{ b: 9007199254740993n }] }],
  ['"9223372036854775807"', "9223372036854775807"],
  [String.raw`["\" 9223372036854775807","\\",9223372036854775807]`, ['" 9223372036854775807', "\\", 2n ** 63n - 1n]],
])("%s is read exactly", (text, value) => {
  expect(parse(text)).toStrictEqual(value);
});

test("text with millions of escapes is read beside a big integer", () => {
  const text = '"\n'.repeat(1_000_000);
  const [read, big] = parse(`[${JSON.stringify(text)},9007199254740993]`);
  expect(read === text).toBe(true);
  expect(big).toBe(9007199254740993n);
});

test("every kind of value survives being written and read", () => {
  const row = { big: -(2n ** 63n), real: 1e20, inf: -Infinity, bytes: Uint8Array.of(0, 255), none: null, text: "日\0" };
  expect(decodeRow(parse(stringify(row)))).toStrictEqual(row);
});

test("JSON that only looks like a blob stays JSON", () => {
  const row = { a: { $blob: "not base64!" }, b: { $blob: "AA==", more: 1 }, c: [{ $blob: "AA==" }], $blob: "AA==" };
  expect(decodeRow(row)).toStrictEqual(row);
});

test("a column named __proto__ stays data", () => {
  const row = decodeRow(parse('{"__proto__":{"admin":9007199254740993},"file":{"$blob":""}}'));
  expect(Object.getPrototypeOf(row)).toBe(Object.prototype);
  expect(stringify(row)).toBe('{"__proto__":{"admin":9007199254740993},"file":{"$blob":""}}');
});

test("parameters are sorted by name, with JSON inside them left in order", () => {
  const params = { z: { b: 1, a: [2n, undefined] }, skipped: undefined, at: new Date(0), on: true };
  expect(encodeParams(params)).toBe('{"at":"1970-01-01T00:00:00.000Z","on":true,"z":{"b":1,"a":[2,null]}}');
});
