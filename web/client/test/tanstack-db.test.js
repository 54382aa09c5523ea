import { createCollection, createLiveQueryCollection, gt } from "@tanstack/db";
import { expect, test } from "vitest";
import { syncerCollectionOptions } from "../src/tanstack-db.js";
import { add, pass, setup } from "./fake-server.js";

async function start() {
  const { client, accept } = setup({ keepMs: 0 });
  const todos = createCollection(
    syncerCollectionOptions({
      client,
      name: "list",
      params: {},
      getKey: (row) => row.id,
      startSync: true,
      onInsert: ({ transaction }) => client.mutate("add", transaction.mutations[0].modified),
    }),
  );
  return { todos, socket: await accept() };
}

const titles = (collection) => collection.toArray.map(({ title }) => title).sort();

test("a collection and a live query over it get only the rows that changed", async () => {
  const { todos, socket } = await start();
  expect(todos.status).toBe("loading");
  await socket.rows(["a", "b", "c"].map((title, id) => ({ id, title })));
  expect(todos.status).toBe("ready");
  const later = createLiveQueryCollection((q) => q.from({ todo: todos }).where(({ todo }) => gt(todo.id, 1)));
  await later.preload();
  const changes = [];
  todos.subscribeChanges((batch) => changes.push(batch.map(({ type, key }) => `${type} ${key}`)), {
    includeInitialState: true,
  });

  await socket.patch([
    { op: "remove", path: "/0" },
    { op: "replace", path: "/1/title", value: "C" },
    add(0, { id: 3, title: "d" }),
  ]);
  expect(changes.slice(1).map((batch) => batch.sort())).toEqual([["delete 0", "insert 3", "update 2"]]);
  expect(titles(later)).toEqual(["C", "d"]);
});

test("an insert stays shown until the real row arrives, or rolls back if refused", async () => {
  const { todos, socket } = await start();
  await socket.rows([]);
  const kept = todos.insert({ id: 1, title: "typed" });
  await pass();
  expect(titles(todos)).toEqual(["typed"]);
  await socket.patch([add(0, { id: 1, title: "stored" })], [{ id: socket.last("mutate").id }]);
  await kept.isPersisted.promise;
  expect(titles(todos)).toEqual(["stored"]);

  const refused = todos.insert({ id: 2, title: "bad" }).isPersisted.promise.catch((error) => error.code);
  await pass();
  await socket.refuse("mutate", "mutation_failed");
  expect([await refused, titles(todos)]).toEqual(["mutation_failed", ["stored"]]);
});

test("a failing view empties the collection until it recovers", async () => {
  const { todos, socket } = await start();
  await socket.rows([{ id: 1, title: "a" }]);
  await socket.update([{ id: socket.last("sub").id, error: { code: "query_failed", message: "no such table" } }]);
  expect([todos.status, titles(todos)]).toEqual(["error", []]);
  await socket.rows([{ id: 2, title: "b" }]);
  expect([todos.status, titles(todos)]).toEqual(["ready", ["b"]]);
});

test("cleaning up a collection ends its subscription", async () => {
  const { todos, socket } = await start();
  await socket.rows([]);
  await todos.cleanup();
  await pass();
  expect(socket.all("unsub")).toHaveLength(1);
});
