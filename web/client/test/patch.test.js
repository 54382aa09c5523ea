import { expect, test } from "vitest";
import { applyPatch, reuseRows } from "../src/patch.js";

function frozen(value) {
  if (typeof value === "object" && value) Object.values(value).forEach(frozen);
  return Object.freeze(value);
}

test("a patch copies only what is on its paths", () => {
  const rows = frozen([{ id: 1, kids: [{ n: 1 }, { n: 2 }] }, { id: 2 }, { id: 3 }]);
  const next = applyPatch(rows, [
    { op: "move", from: "/1", path: "/0" },
    { op: "replace", path: "/1/kids/0/n", value: 5 },
    { op: "add", path: "/1/kids/-", value: { n: 3 } },
    { op: "remove", path: "/2" },
  ]);
  expect(next).toEqual([{ id: 2 }, { id: 1, kids: [{ n: 5 }, { n: 2 }, { n: 3 }] }]);
  expect(next[0]).toBe(rows[1]);
  expect(next[1].kids[1]).toBe(rows[0].kids[1]);
});

test("escaped and empty keys are found", () => {
  const patch = ["/0/a~1b", "/0/~01", "/0/"].map((path) => ({ op: "replace", path, value: 2 }));
  expect(applyPatch([{ "a/b": 1, "~1": 1, "": 1 }], patch)).toEqual([{ "a/b": 2, "~1": 2, "": 2 }]);
});

test("blobs are decoded in new rows and in replaced columns", () => {
  const next = applyPatch(
    [{ file: null }],
    [
      { op: "replace", path: "/0/file", value: { $blob: "AQ==" } },
      { op: "add", path: "/1", value: { file: { $blob: "Ag==" } } },
    ],
  );
  expect(next).toEqual([{ file: Uint8Array.of(1) }, { file: Uint8Array.of(2) }]);
});

test("a key named __proto__ is patched as data", () => {
  const next = applyPatch(
    [{ doc: {} }],
    [
      { op: "add", path: "/0/doc/__proto__", value: { a: 1 } },
      { op: "add", path: "/0/doc/__proto__/b", value: 2 },
    ],
  );
  const again = applyPatch(next, [{ op: "replace", path: "/0/doc/__proto__/a", value: 3 }]);
  expect(JSON.stringify(again)).toBe('[{"doc":{"__proto__":{"a":3,"b":2}}}]');
  expect(again[0].doc.b).toBeUndefined();
});

test.each(["/0/__proto__/x", "/0/constructor/prototype/x", "/5/x"])(
  "the path %s, which rows lack, is refused",
  (path) => {
    expect(() => applyPatch([{}], [{ op: "add", path, value: 1 }])).toThrow("which the rows do not have");
    expect({}.x).toBeUndefined();
  },
);

test("rows that are sent again keep their identity", () => {
  const before = [{ id: 1, kids: [1n] }, { id: 2 }];
  const after = reuseRows(before, [{ id: 3 }, { id: 1, kids: [1n] }]);
  expect(after[1]).toBe(before[0]);
  expect(after[0]).toEqual({ id: 3 });
  expect(reuseRows(before, structuredClone(before))).toBe(before);
});
