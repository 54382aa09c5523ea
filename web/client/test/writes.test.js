import { expect, test } from "vitest";
import { add, append, live, pass, record, track } from "./fake-server.js";

test("a guess is dropped in the update that acknowledges it, even if its effect came earlier", async () => {
  const { client, list, socket } = await live([{ id: 1 }]);
  const outcome = track(client.mutate("add", { title: "x" }, append({ id: "guess" })));
  expect(list.now.pending).toBe(true);
  await pass();
  await socket.patch([add(1, { id: 2 })]);
  await socket.done("mutate", [{ id: 2, file: { $blob: "AQ==" } }]);
  expect(list.ids()).toEqual(["", "1", "1,guess", "1,2"]);
  expect(list.now).toMatchObject({ status: "live", pending: false });
  expect(outcome.value).toEqual([{ id: 2, file: Uint8Array.of(1) }]);
});

test("a refused mutation rolls back, and the next one still runs", async () => {
  const { client, list, socket } = await live([{ id: 1 }]);
  const first = track(client.mutate("add", { n: 1 }, append({ id: "a" })));
  track(client.mutate("add", { n: 2 }, append({ id: "b" })));
  await pass();
  expect(socket.all("mutate")).toHaveLength(1);
  await socket.refuse("mutate", "mutation_failed");
  expect([first.code, list.ids().at(-1)]).toEqual(["mutation_failed", "1,b"]);
  expect(socket.last("mutate").params).toEqual({ n: 2 });
});

test("a run of mutations shows the server's rows at each acknowledgement", async () => {
  const { client, list, socket } = await live([]);
  for (const id of ["a", "b"]) track(client.mutate("add", {}, append({ id })));
  for (const id of [1, 2]) {
    await pass();
    await socket.patch([add("-", { id })], [{ id: socket.last("mutate").id }]);
  }
  expect(list.ids().slice(2)).toEqual(["a", "a,b", "1,b", "1,2"]);
});

test("a mutation whose answer was lost is repeated under its key, and never shown twice", async () => {
  const { client, list, socket, accept } = await live([]);
  track(client.mutate("add", {}, append({ id: "guess" })));
  await pass();
  await socket.hangUp();
  const next = await accept();
  await next.rows([{ id: 1 }]);
  expect(next.last("mutate").key).toBe(socket.last("mutate").key);
  expect(list.now.status).toBe("stale");
  await next.done("mutate");
  expect(list.ids().slice(2)).toEqual(["guess", "guess", "1"]);
});

test("unavailable holds the queue and repeats the same key", async () => {
  const { client, socket } = await live([]);
  const outcomes = [track(client.mutate("first")), track(client.mutate("second"))];
  await pass();
  await socket.refuse("mutate", "unavailable");
  await pass(1000);
  const [once, again] = socket.all("mutate");
  expect([again.name, again.key, outcomes[0].state]).toEqual(["first", once.key, "waiting"]);
});

test("a mutation too large for the server is refused, not repeated", async () => {
  const { client, socket, accept } = await live([]);
  const outcome = track(client.mutate("add", { text: "x".repeat(2000) }));
  await pass();
  await socket.hangUp(1009);
  expect([outcome.code, (await accept()).all("mutate")]).toEqual(["too_large", []]);
});

test("a full queue refuses at once", async () => {
  const { client } = await live([]);
  const outcomes = Array.from({ length: 1001 }, () => track(client.mutate("add")));
  await pass();
  expect(outcomes.slice(999)).toEqual([{ state: "waiting" }, { state: "rejected", code: "limit_exceeded" }]);
});

test("a guess gets each view's parameters, and holds back only the queries that it names", async () => {
  const { client, socket } = await live([]);
  const page = record(client.view("page", { id: 7 }));
  await pass();
  await socket.rows([]);
  const other = record(client.view("constructor"));
  await pass();
  track(client.mutate("add", {}, { page: (rows, { id }) => [{ id }] }));
  await socket.rows([{ id: 1 }]);
  expect(page.now.rows).toEqual([{ id: 7 }]);
  expect(other.now).toMatchObject({ rows: [{ id: 1 }], pending: false });
});

test("write never shows a row twice when its effect beats the endpoint's reply", async () => {
  const { client, list, socket } = await live([{ id: 1 }]);
  let reply;
  const outcome = track(client.write(() => new Promise((resolve) => (reply = resolve)), append({ id: "guess" })));
  await socket.patch([add(1, { id: 2 })]);
  expect(socket.all("sync")).toEqual([]);
  reply("created");
  await pass();
  expect(outcome.state).toBe("waiting");
  await socket.done("sync");
  expect([outcome.value, list.ids()]).toEqual(["created", ["", "1", "1,guess", "1,2"]]);
});

test("overlapping writes are swapped for the real rows together", async () => {
  const { client, list, socket } = await live([]);
  let reply;
  track(client.write(async () => {}, append({ id: "a" })));
  track(client.write(() => new Promise((resolve) => (reply = resolve)), append({ id: "b" })));
  await pass();
  await socket.patch([add(0, { id: 1 }), add(1, { id: 2 })], [{ id: socket.last("sync").id }]);
  reply();
  await pass();
  await socket.done("sync");
  expect(list.ids().slice(2)).toEqual(["a", "a,b", "1,2"]);
});

test("a write that throws rolls back", async () => {
  const { client, list } = await live([{ id: 1 }]);
  await expect(client.write(() => Promise.reject(new Error("403")), append({ id: "guess" }))).rejects.toThrow("403");
  expect(list.ids()).toEqual(["", "1", "1,guess", "1"]);
});

test("a write resolves while Syncer is down, and its guess stays until Syncer is back", async () => {
  const { client, list, socket, sockets, accept } = await live([]);
  await socket.hangUp();
  await pass(250);
  await sockets.at(-1).hangUp();
  expect(await client.write(async () => "saved", append({ id: "guess" }))).toBe("saved");
  const next = await accept();
  await next.patch([add(0, { id: 1 })], [{ id: next.last("sync").id }]);
  expect(list.ids().slice(-2)).toEqual(["guess", "1"]);
});

test("a write that hangs cannot hide other people's changes for long", async () => {
  const { client, list, socket } = await live([{ id: 1 }]);
  track(client.write(() => new Promise(() => {}), append({ id: "guess" })));
  await socket.patch([{ op: "remove", path: "/0" }]);
  await pass(10_000);
  expect(list.now).toMatchObject({ status: "live", rows: [], pending: false });
});

test("a mutation that is stuck gives way without hiding the ones queued behind it", async () => {
  const { client, list, socket } = await live([]);
  for (const id of ["a", "b"]) track(client.mutate("add", {}, append({ id })));
  for (const id of [1, 2]) {
    await socket.patch([add("-", { id })]);
    await pass(10_000);
  }
  expect(list.ids().slice(-3)).toEqual(["a,b", "1,b", "1,2,b"]);
});
