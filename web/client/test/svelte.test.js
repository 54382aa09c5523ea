// @vitest-environment happy-dom
import { build } from "esbuild";
import { compile } from "svelte/compiler";
import { get, writable } from "svelte/store";
import { expect, test, vi } from "vitest";
import { queryStore } from "../src/svelte.js";
import { add, live, pass, record, setup } from "./fake-server.js";

const component = `<script>let { list } = $props();</script>
{$list.status}{#each $list.rows as row (row.id)}<b>{row.id}</b>{/each}`;

/** The component as Svelte compiles it, in one module with the browser runtime that mounts it. */
async function compiled() {
  const { outputFiles } = await build({
    stdin: {
      contents: `${compile(component, {}).js.code}; export { mount, unmount } from "svelte";`,
      resolveDir: import.meta.dirname,
    },
    bundle: true,
    write: false,
    globalName: "bundle",
  });
  return new Function(`${outputFiles[0].text}; return bundle;`)();
}

test("a component uses a view as a store, and releases it on unmount", async () => {
  const { default: List, mount, unmount } = await compiled();
  const { client, accept } = setup({ keepMs: 0 });
  const target = document.createElement("div");
  const mounted = mount(List, { target, props: { list: client.view("list") } });
  const socket = await accept();
  await socket.rows([{ id: 1 }]);
  await socket.patch([add(0, { id: 2 })]);
  expect(target.textContent).toBe("live21");
  await unmount(mounted);
  await pass();
  expect(socket.all("unsub")).toHaveLength(1);
});

test("queryStore follows a store of parameters, and can grow in place", async () => {
  const { client, accept } = setup();
  const params = writable({ n: 1 });
  const list = record(queryStore(client, "list", params, { keepPrevious: true }));
  const socket = await accept();
  await socket.rows([{ id: 1 }]);
  params.set({ n: 2 });
  await pass();
  expect(socket.last("sub")).toMatchObject({ params: { n: 2 }, replaces: socket.all("sub")[0].id });
  await socket.patch([add(1, { id: 2 })]);
  expect(list.ids()).toEqual(["", "1", "1", "1,2"]);
});

test("queryStore takes plain parameters", async () => {
  const { client } = await live([{ id: 1 }]);
  expect(get(queryStore(client, "list", {})).rows).toEqual([{ id: 1 }]);
});

test("on a server, queryStore gives its initial rows and opens no socket", () => {
  vi.stubGlobal("window", undefined);
  const { client, sockets } = setup();
  const initial = { columns: ["id"], rows: [{ id: 1 }], tag: "ssr" };
  expect([get(queryStore(client, "list", {}, { initial })).rows, sockets]).toEqual([[{ id: 1 }], []]);
});
