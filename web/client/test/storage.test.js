import { describe, expect, test, vi } from "vitest";
import { add, append, live, pass, record, setup, track } from "./fake-server.js";

const ann = { user: "ann", optimistic: { add: append } };

/** What a new page shows before it has a connection. */
async function reload(options, name = "list") {
  const { client } = setup(options);
  const list = record(client.view(name));
  await pass();
  client.close();
  return list.now;
}

/** Web Locks, which Node lacks. */
function stubLocks() {
  let held = Promise.resolve();
  vi.stubGlobal("navigator", { locks: { request: (_, work) => (held = held.then(work)) } });
}

function forbidden() {
  throw new DOMException("denied", "SecurityError");
}

describe("the cache", () => {
  test("paints a new page, and is resumed by its tag", async () => {
    const first = await live([], ann);
    await first.socket.receive(`{"t":"update","views":[{"id":${first.socket.last("sub").id},"tag":"t9","patch":[
      {"op":"add","path":"/0","value":{"id":9007199254740993,"real":1e20,"file":{"$blob":"AQ=="}}}]}]}`);
    first.client.close();

    const { client, accept } = setup(ann);
    const list = record(client.view("list"));
    await pass();
    expect(list.now).toMatchObject({ status: "stale", rows: [{ id: 9007199254740993n, real: 1e20 }] });
    expect(list.now.rows[0].file).toEqual(Uint8Array.of(1));
    expect((await accept()).last("sub").have).toBe("t9");
  });

  test("belongs to one user of one server", async () => {
    (await live([{ id: 1 }], ann)).client.close();
    for (const options of [{ user: "bob" }, { user: "" }, {}, { ...ann, url: "http://127.0.0.1:4870/other" }]) {
      expect((await reload(options)).status).toBe("loading");
    }
    expect((await reload(ann)).status).toBe("stale");
  });

  test("is not used until a user is named", async () => {
    (await live([{ id: 1 }])).client.close();
    await pass();
    expect(await indexedDB.databases()).toEqual([]);
  });

  test("stays empty after clear, although other tabs are open", async () => {
    const [one, two] = [await live([{ id: 1 }], ann), await live([{ id: 1 }], ann)];
    await one.client.clear();
    await two.socket.patch([add(1, { id: 2 })]);
    await pass(2000);
    expect(await indexedDB.databases()).toEqual([]);
    expect(two.list.ids().at(-1)).toBe("1,2");
  });

  test("forgets rows that the server has voided", async () => {
    const { client, socket } = await live([{ id: 1 }], ann);
    await socket.update([{ id: socket.last("sub").id, error: { code: "unauthorized", message: "" } }]);
    client.close();
    expect((await reload(ann)).status).toBe("loading");
  });

  test("takes a view's first rows, and their loss, without waiting behind another view's", async () => {
    const { client, socket } = await live([{ id: 1 }], ann);
    record(client.view("late"));
    await pass();
    const { id } = socket.last("sub");
    await socket.update([{ id, tag: "t1", columns: ["id"], rows: [{ id: 2 }] }]);
    await pass();
    expect((await reload(ann, "late")).rows).toEqual([{ id: 2 }]);
    await socket.update([{ id, error: { code: "unauthorized", message: "" } }]);
    await pass();
    expect((await reload(ann, "late")).status).toBe("loading");
  });

  test("drops the oldest results to stay within its size, and skips one that could never fit", async () => {
    const { client, socket } = await live([], { ...ann, cacheBytes: 2500 });
    const sizes = { a: 1000, b: 1000, c: 1000, huge: 3000 };
    for (const [name, size] of Object.entries(sizes)) {
      record(client.view(name));
      await pass();
      await socket.rows([{ text: "x".repeat(size) }]);
      await pass(2000);
    }
    const statuses = [];
    for (const name of Object.keys(sizes)) statuses.push((await reload(ann, name)).status);
    expect(statuses).toEqual(["loading", "stale", "stale", "loading"]);
  });
});

test.each([
  ["is missing", () => vi.stubGlobal("indexedDB", undefined)],
  ["is forbidden", () => vi.stubGlobal("indexedDB", { open: forbidden })],
  ["has a newer format", () => indexedDB.open("syncer http://127.0.0.1:4870/ ann", 2)],
])("views and mutations work when storage %s", async (_, arrange) => {
  arrange();
  const { client, list, socket } = await live([{ id: 1 }], ann);
  const outcome = track(client.mutate("add", { id: 2 }));
  await pass();
  await socket.patch([add(1, { id: 2 })], [{ id: socket.last("mutate").id }]);
  await client.clear();
  expect([outcome.state, list.now.rows]).toEqual(["resolved", [{ id: 1 }, { id: 2 }]]);
});

describe("the queue", () => {
  async function leaveQueued(...ids) {
    const { client, socket } = await live([{ id: 1 }], ann);
    await socket.hangUp();
    for (const id of ids) track(client.mutate("add", { id }));
    client.close();
    await pass();
  }

  test("survives a reload, guesses included, and is sent in order, once", async () => {
    await leaveQueued(2, 3);
    const { client, accept } = setup(ann);
    const list = record(client.view("list"));
    await pass();
    track(client.mutate("add", { id: 4 }));
    expect([list.ids().at(-1), client.status.get().queued]).toEqual(["1,2,3,4", 3]);

    const socket = await accept();
    for (let n = 0; n < 3; n++) await socket.done("mutate");
    expect(socket.all("mutate").map(({ params }) => params.id)).toEqual([2, 3, 4]);
    const later = setup(ann);
    await pass();
    expect([later.client.status.get().queued, later.sockets]).toEqual([0, []]);
  });

  test("hands an acknowledged edit to the cache without delay", async () => {
    const { client, socket } = await live([{ id: 1 }], ann);
    track(client.mutate("add", { id: 2 }));
    await pass();
    await socket.patch([add(1, { id: 2 })], [{ id: socket.last("mutate").id }]);
    expect(await reload(ann)).toMatchObject({ rows: [{ id: 1 }, { id: 2 }], pending: false });
  });

  test("is not sent for another user", async () => {
    await leaveQueued(2);
    expect((await live([], { user: "bob" })).socket.all("mutate")).toEqual([]);
  });

  test("reports the refusal of an earlier page's mutation", async () => {
    await leaveQueued(2);
    const onRefused = vi.fn();
    await (await setup({ ...ann, onRefused }).accept()).refuse("mutate", "mutation_failed");
    expect(onRefused.mock.calls).toMatchObject([[{ code: "mutation_failed" }, { name: "add", params: { id: 2 } }]]);
  });

  test("does not repeat a key that the server may have forgotten", async () => {
    await leaveQueued(2, 3);
    const interrupted = setup(ann);
    await interrupted.accept();
    interrupted.client.close();
    vi.setSystemTime(Date.now() + 8 * 24 * 3600 * 1000);

    const onRefused = vi.fn();
    const socket = await setup({ ...ann, onRefused }).accept();
    expect(onRefused.mock.calls).toMatchObject([[{ code: "expired" }, { params: { id: 2 } }]]);
    expect(socket.all("mutate")).toMatchObject([{ params: { id: 3 } }]);
  });

  test("is sent by whichever tab is online, and the caller's tab gets the answer", async () => {
    stubLocks();
    const [caller, sender] = [await live([], ann), await live([], ann)];
    await caller.socket.hangUp();
    const outcome = track(caller.client.mutate("add", { id: "guess" }));
    await pass();
    await sender.socket.patch([add(0, { id: 1 })], [{ id: sender.socket.last("mutate").id, rows: [{ id: 1 }] }]);

    const socket = await caller.accept();
    await socket.rows([{ id: 1 }]);
    await socket.done("sync");
    expect([outcome.value, socket.all("mutate")]).toEqual([[{ id: 1 }], []]);
    for (const { list } of [caller, sender]) expect(list.ids().slice(-2)).toEqual(["guess", "1"]);
  });

  test("passes to another tab when the sender's socket drops, and a refusal rolls back in both", async () => {
    stubLocks();
    const [one, two] = [await live([], ann), await live([], { ...ann, onRefused() {} })];
    const outcome = track(one.client.mutate("add", { id: 1 }));
    await pass();
    expect(two.socket.all("mutate")).toEqual([]);
    await one.socket.hangUp();
    expect(two.socket.last("mutate").key).toBe(one.socket.last("mutate").key);
    await two.socket.refuse("mutate", "mutation_failed");
    expect([outcome.code, one.list.now.rows, two.list.now.rows]).toEqual(["mutation_failed", [], []]);
  });
});
