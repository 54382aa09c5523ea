// The views in use: sharing them, keeping them subscribed across sockets, and publishing their changes together.
import type { Cache } from "./cache.js";
import { decodeSnapshot, encodeParams } from "./codec.js";
import { type Connection, retryMs, type ViewChange } from "./connection.js";
import { Entry, type Layer, loading, staleResult } from "./entry.js";
import type { SyncerError } from "./error.js";
import type { AdHoc, Result, Row, View, ViewOptions } from "./types.js";

// Views without listeners still count towards the server's limit of subscriptions.
const maxIdle = 100;
// How long a write that is slow to finish may keep newer rows from view. After that, the guess gives way.
const maxWithholdMs = 10_000;
// How long a subscription waits for the cache, whose tag could save it from fetching the rows.
const maxCacheWaitMs = 1000;

type Timer = ReturnType<typeof setTimeout>;

/** An entry with its place on the socket. */
class Subscription extends Entry {
  readonly key: string;
  readonly query: { name: string } | AdHoc;
  readonly paramsText: string;
  /** Unset while it has no subscription on the current socket. */
  id: number | undefined;
  /** The id that it replaces. Patches for that id apply here until the new one is answered. */
  replacedId: number | undefined;
  /** Set until the cache has been read. */
  opening: Promise<void> | undefined;
  idleTimer: Timer | undefined;
  withholdTimer: Timer | undefined;

  constructor(query: string | AdHoc, params: Row, paramsText: string) {
    super(nameOf(query), params);
    this.key = this.name + paramsText;
    this.query = typeof query === "string" ? { name: query } : { sql: query.sql };
    this.paramsText = paramsText;
  }
}

export class Views {
  readonly #connection: Connection;
  readonly #cache: Cache;
  readonly #keepMs: number;
  readonly #byKey = new Map<string, Subscription>();
  readonly #byId = new Map<number | undefined, Subscription>();
  readonly #idle = new Set<Subscription>();
  readonly #dirty = new Set<Subscription>();
  /** The layers that a new view gets. */
  readonly #layers = new Set<Layer>();

  constructor(connection: Connection, cache: Cache, keepMs: number) {
    this.#connection = connection;
    this.#cache = cache;
    this.#keepMs = keepMs;
  }

  /** Makes a handle. That has no side effect, so it is safe while rendering, on a server too. */
  view(query: string | AdHoc, params: Row = {}, { initial, replaces }: ViewOptions = {}): View {
    const name = nameOf(query);
    const paramsText = encodeParams(params);
    const key = name + paramsText;
    const ownParams = { ...params };
    const snapshot = initial ? decodeSnapshot(initial) : undefined;
    // Only the key is kept, or a long scroll would chain every handle to the one before.
    const replacedKey = replaces?.key ?? "";
    const before = this.#replaceable(replacedKey, name)?.store.value;
    let placeholder: Result = loading;
    if (snapshot) placeholder = staleResult(snapshot);
    else if (before) placeholder = { ...before, status: "stale" };

    const open = () => {
      const view = new Subscription(query, ownParams, paramsText);
      view.store.value = placeholder;
      if (snapshot) view.seed(snapshot);
      return this.#open(view, snapshot ? undefined : this.#replaceable(replacedKey, name));
    };
    return {
      key,
      get: () => this.#byKey.get(key)?.store.value ?? placeholder,
      subscribe: (listener) => {
        this.#connection.start();
        return this.#listen(this.#byKey.get(key) ?? open(), listener);
      },
    };
  }

  /** Resolves once no view is waiting for the cache, so that a request sent next follows their subscriptions. */
  async requested(): Promise<void> {
    for (const view of [...this.#byKey.values()]) await view.opening;
  }

  opened(): void {
    for (const view of this.#byKey.values()) {
      if (view.store.watched && view.error?.code !== "too_large") this.#subscribe(view);
    }
  }

  dropped(refusal?: SyncerError): void {
    for (const view of this.#byKey.values()) {
      this.#detach(view);
      if (refusal) this.#fail(view, refusal);
    }
    if (this.#connection.closed) for (const view of this.#idle) this.#evict(view);
  }

  changed(change: ViewChange): void {
    const view = this.#byId.get(change.id);
    if (!view) return; // It crossed our unsub on the wire.
    view.apply(change);
    if (change.id === view.id) {
      view.live = true;
      this.#byId.delete(view.replacedId);
    }
    this.#dirty.add(view);
  }

  failed(id: number, error: SyncerError): void {
    const view = this.#byId.get(id);
    if (view?.id !== id) return;
    this.#detach(view);
    if (error.code !== "unavailable") this.#fail(view, error);
    else setTimeout(() => view.store.watched && this.#subscribe(view), retryMs);
  }

  addLayer(layer: Layer): void {
    this.#layers.add(layer);
    for (const view of this.#byKey.values()) {
      view.addLayer(layer);
      if (view.layers.includes(layer)) this.#dirty.add(view);
    }
  }

  /** The server's rows now hold this layer's write. See Entry.rebase for `betweenMutations`. */
  confirmLayer(layer: Layer, betweenMutations = false): void {
    layer.state = "shown";
    this.#layers.delete(layer);
    for (const view of this.#byKey.values()) {
      if (view.layers.length > 0) this.#dirty.add(view);
      view.rebase(betweenMutations);
    }
  }

  /** Confirms a layer whose write has committed, once the server's rows are sure to hold it. It never rejects. */
  async confirmAfterBarrier(layer: Layer): Promise<void> {
    await this.requested();
    try {
      await this.#connection.barrier(() => this.confirmLayer(layer));
    } catch {
      this.removeLayer(layer);
      this.publish();
    }
  }

  /** Rolls back a layer whose write failed. */
  removeLayer(layer: Layer): void {
    this.#layers.delete(layer);
    for (const view of this.#byKey.values()) {
      if (view.layers.includes(layer)) this.#dirty.add(view);
      view.layers = view.layers.filter((other) => other !== layer);
    }
  }

  /** Brings every changed view up to date, and only then runs listeners. */
  publish(): void {
    const views = [...this.#dirty];
    this.#dirty.clear();
    for (const view of views) {
      const before = view.store.value.status;
      view.rebase();
      view.render();
      this.#limitWithholding(view);
      const { status } = view.store.value;
      // A page that is going may not finish a save, so a view's first rows, and their loss, do not wait.
      if (status === "live" || view.error) this.#cache.save(view.key, view.base, status !== before);
    }
    for (const view of views) view.store.notify();
  }

  #replaceable(key: string, name: string): Subscription | undefined {
    const view = this.#byKey.get(key);
    return view?.name === name && view.base ? view : undefined;
  }

  #open(view: Subscription, replaced?: Subscription): Subscription {
    this.#byKey.set(view.key, view);
    for (const layer of replaced?.layers ?? this.#layers) view.addLayer(layer);
    if (replaced) {
      view.base = replaced.base;
      view.server = replaced.server;
    }
    view.render();

    // Waiting also lets the caller stop listening to the replaced view first, which frees it to be taken over.
    const cached = view.base ? undefined : this.#paintFromCache(view);
    view.opening = within(maxCacheWaitMs, cached).then(() => {
      view.opening = undefined;
      if (this.#byKey.get(view.key) === view) this.#subscribe(view, replaced);
    });
    return view;
  }

  async #paintFromCache(view: Subscription): Promise<void> {
    const snapshot = await this.#cache.load(view.key);
    if (!snapshot || view.server || view.error) return;
    view.seed(snapshot);
    this.#dirty.add(view);
    this.publish();
  }

  #subscribe(view: Subscription, replaced?: Subscription): void {
    if (!this.#connection.online || view.id || view.opening) return;
    if (replaced?.live && replaced.server && !replaced.store.watched) {
      view.server = replaced.server;
      view.replacedId = replaced.id;
      this.#detach(replaced);
      this.#evict(replaced);
      this.#byId.set(view.replacedId, view);
    }
    const resume = view.replacedId ? { replaces: view.replacedId } : { have: view.server?.tag };
    view.id = this.#connection.send({ t: "sub", ...view.query, ...resume }, view.paramsText);
    this.#byId.set(view.id, view);
  }

  #listen(view: Subscription, listener: (result: Result) => void): () => void {
    clearTimeout(view.idleTimer);
    // An idle view may have lost its subscription, to an error or with an earlier socket.
    if (this.#idle.delete(view)) this.#subscribe(view);
    const stop = view.store.subscribe(listener);
    return () => {
      stop();
      if (!view.store.watched) this.#retire(view);
    };
  }

  #retire(view: Subscription): void {
    if (this.#idle.has(view) || this.#byKey.get(view.key) !== view) return;
    this.#idle.add(view);
    view.idleTimer = setTimeout(() => this.#evict(view), this.#connection.closed ? 0 : this.#keepMs);
    const [oldest] = this.#idle;
    if (oldest && this.#idle.size > maxIdle) this.#evict(oldest);
  }

  #evict(view: Subscription): void {
    if (view.id) this.#connection.send({ t: "unsub", id: view.id });
    this.#detach(view);
    clearTimeout(view.idleTimer);
    this.#idle.delete(view);
    this.#byKey.delete(view.key);
  }

  /** Forgets the view's subscription, which has ended. */
  #detach(view: Subscription): void {
    this.#byId.delete(view.id);
    this.#byId.delete(view.replacedId);
    view.id = view.replacedId = undefined;
    view.live = false;
    this.#dirty.add(view);
  }

  #fail(view: Subscription, error: SyncerError): void {
    view.fail(error);
    this.#dirty.add(view);
  }

  #limitWithholding(view: Subscription): void {
    if (view.live && view.withholding) {
      view.withholdTimer ??= setTimeout(() => this.#giveWay(view), maxWithholdMs);
    } else {
      clearTimeout(view.withholdTimer);
      view.withholdTimer = undefined;
    }
  }

  /** Shows the server's rows, keeping only the guesses that they cannot hold: mutations still behind the first. */
  #giveWay(view: Subscription): void {
    const queued = [...this.#layers].filter(({ state }) => state === "queued").sort((a, b) => a.at - b.at);
    const unsent = new Set(queued.slice(1));
    view.layers = view.layers.filter((layer) => unsent.has(layer));
    view.rebase(true);
    this.#dirty.add(view);
    this.publish();
  }
}

function nameOf(query: string | AdHoc): string {
  return typeof query === "string" ? query : query.sql;
}

/** Waits for the work, but no longer than `ms`. */
function within(ms: number, work?: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    void Promise.resolve(work).then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
