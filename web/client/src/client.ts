// Wires the parts together behind the public Client.
import { Cache } from "./cache.js";
import { decodeSnapshot, encodeParams } from "./codec.js";
import { Connection } from "./connection.js";
import type { Layer } from "./entry.js";
import { type Failure, SyncerError } from "./error.js";
import { Queue } from "./queue.js";
import { route } from "./route.js";
import { Storage } from "./storage.js";
import { Store } from "./store.js";
import type {
  AdHoc,
  AnySchema,
  Client,
  ClientOptions,
  Optimistic,
  Result,
  Row,
  Schema,
  Snapshot,
  Status,
  ViewOptions,
} from "./types.js";
import { Views } from "./views.js";

/** Makes a client. It connects when it is first used, or when it finds mutations left in its queue. */
export function createClient<S extends Schema = AnySchema>(options: ClientOptions<S> = {}): Client<S> {
  // The schema only checks the caller's names and parameters. Inside, every query is alike.
  return assemble(options as unknown as ClientOptions) as unknown as Client<S>;
}

function assemble(options: ClientOptions): Client {
  const status = new Store<Status>({ connection: "connecting", queued: 0 });
  const storage = new Storage(options);
  const cache = new Cache(storage, options.cacheBytes ?? 10_000_000);
  const connection: Connection = new Connection(options, {
    opened() {
      views.opened();
      void queue.drain();
    },
    dropped: (refusal) => views.dropped(refusal),
    changed: (change) => views.changed(change),
    failed: (id, error) => views.failed(id, error),
    publish,
  });
  const views = new Views(connection, cache, options.keepMs ?? 30_000);
  const queue = new Queue({ cache, connection, storage, views, options, publish });
  const stopWatchingPage = watchPage(connection, cache);

  function publish(): void {
    const state = connection.state.value;
    const next: Status = { connection: state === "closed" ? "offline" : state, queued: queue.size };
    if (next.connection !== status.value.connection || next.queued !== status.value.queued) status.value = next;
    views.publish();
    status.notify();
    connection.state.notify();
  }

  async function sync(): Promise<void> {
    await views.requested();
    await connection.barrier();
  }

  async function write<T>(action: () => Promise<T>, edits: Optimistic = {}): Promise<T> {
    const layer: Layer = { edits, at: Date.now(), state: "landing" };
    views.addLayer(layer);
    publish();
    let value: T;
    try {
      value = await action();
    } catch (error) {
      views.removeLayer(layer);
      publish();
      throw error;
    }
    // The write has succeeded, so Syncer being out of reach must neither fail it nor hold it up.
    const offline = connection.state.until((state) => state === "offline" || layer.state === "shown");
    await Promise.race([views.confirmAfterBarrier(layer), offline]);
    return value;
  }

  return {
    status: { get: () => status.value, subscribe: (listener) => status.subscribe(listener) },
    view: (query: string | AdHoc, params?: Row, viewOptions?: ViewOptions) => views.view(query, params, viewOptions),
    subscribe: (query: string | AdHoc, params: Row, listener: (result: Result) => void) =>
      views.view(query, params).subscribe(listener),
    fetch: (name, params, init) => fetchOnce(options, name, params, init),
    mutate: (name, params, edits) => queue.add(name, params, edits),
    write,
    sync,
    reconnect: () => connection.reconnect(),
    clear: () => storage.clear(),
    close() {
      stopWatchingPage();
      connection.close();
      queue.close();
      cache.flush();
      storage.close();
    },
  };
}

/** Follows the page's life, if there is a page. Returns a function that stops. */
function watchPage(connection: Connection, cache: Cache): () => void {
  const controller = new AbortController();
  const on = (event: string, listener: () => void) =>
    globalThis.addEventListener?.(event, listener, { signal: controller.signal });
  on("online", () => connection.wake());
  on("offline", () => connection.reconnect());
  on("visibilitychange", () => (document.hidden ? cache.flush() : connection.wake()));
  return () => controller.abort();
}

async function fetchOnce(options: ClientOptions, name: string, params?: Row, init?: RequestInit): Promise<Snapshot> {
  const url = route(
    options.url,
    `query/${encodeURIComponent(name)}?params=${encodeURIComponent(encodeParams(params))}`,
  );
  const headers = new Headers(init?.headers);
  const token = typeof options.token === "function" ? await options.token() : options.token;
  if (token && !headers.has("authorization")) headers.set("authorization", `Bearer ${token}`);

  const response = await fetch(url, { ...init, headers });
  if (response.ok) return decodeSnapshot(await response.text());
  // A proxy's error page is not JSON.
  const failure = (await response.json().catch(() => ({}))) as Partial<Failure>;
  throw new SyncerError(
    failure.code ?? "unavailable",
    failure.message ?? `${url.pathname} answered ${response.status}`,
  );
}
