// Mutations, from the call until the server's answer.
//
// A user's tabs share one queue in IndexedDB. Whichever holds the Web Lock sends the oldest mutation, waits for the
// answer, deletes it and tells the others. The lock keeps the order and saves repeats. What makes a mutation run only
// once is its key, which also covers a tab that dies halfway, and pages served over plain HTTP, which have no locks.
import type { Cache } from "./cache.js";
import { decodeRow, encodeParams, parse, randomKey } from "./codec.js";
import { closedError, type Connection, retryMs } from "./connection.js";
import type { Layer } from "./entry.js";
import { type Failure, guard, SyncerError, toError } from "./error.js";
import { type QueuedMutation, readAll, settled, type Storage } from "./storage.js";
import type { ClientOptions, Optimistic, Row } from "./types.js";
import type { Views } from "./views.js";

const maxQueued = 1000;
// The server remembers a key for this long. After that, sending it again could run the mutation twice.
const keyLifeMs = 7 * 24 * 60 * 60 * 1000;

interface Answer {
  key: string;
  rows?: Row[];
  error?: Failure;
}

/** What tabs tell each other. It is versioned by the name of the channel. */
type News = { queued: QueuedMutation } | { answered: Answer };

interface Item {
  mutation: QueuedMutation;
  layer: Layer;
  /** Set if `mutate` was called on this client. */
  caller?: { resolve: (rows: Row[]) => void; reject: (error: SyncerError) => void };
}

interface Parts {
  cache: Cache;
  connection: Connection;
  storage: Storage;
  views: Views;
  options: Pick<ClientOptions, "optimistic" | "onRefused">;
  publish: () => void;
}

export class Queue {
  readonly #parts: Parts;
  readonly #channel: BroadcastChannel | undefined;
  /** Unanswered mutations by key. This client's own are in the order of the calls. */
  readonly #items = new Map<string, Item>();
  /** Recently answered keys, which a read of the store that raced with the answer must not bring back. */
  readonly #answered = new Set<string>();
  #draining = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    if (!parts.storage.name) return;
    this.#channel = new BroadcastChannel(`${parts.storage.name} 1`);
    this.#channel.onmessage = ({ data }: MessageEvent<News>) => {
      if ("queued" in data) this.#track(data.queued);
      else this.#answeredElsewhere(data.answered);
      this.#changed();
    };
    void this.#next().then(() => this.#changed());
  }

  get size(): number {
    return this.#items.size;
  }

  add(name: string, params?: Row, edits?: Optimistic): Promise<Row[]> {
    return new Promise((resolve, reject) => {
      if (this.#parts.connection.closed) throw closedError();
      if (this.size >= maxQueued) throw new SyncerError("limit_exceeded", `${maxQueued} mutations are already queued`);
      this.#parts.connection.start();
      const mutation = { key: randomKey(), name, params: encodeParams(params), at: Date.now() };
      this.#track(mutation, { resolve, reject }, edits);
      void this.#parts.storage
        .transact((stores) => settled(stores("queue").add(mutation)))
        .then((seq) => seq && this.#tell({ queued: mutation }));
      this.#changed();
    });
  }

  /** Sends mutations one at a time, for as long as there are any and the connection lasts. */
  async drain(): Promise<void> {
    if (this.#draining) return;
    this.#draining = true;
    const { connection, storage } = this.#parts;
    while (connection.online && this.size > 0) {
      const progressed = await exclusively(storage.name, () => this.#sendNext());
      this.#parts.publish();
      if (!progressed && connection.online) await new Promise((resolve) => setTimeout(resolve, retryMs));
    }
    this.#draining = false;
  }

  close(): void {
    this.#channel?.close();
    for (const { caller } of this.#items.values()) caller?.reject(closedError());
  }

  #changed(): void {
    if (this.size > 0) this.#parts.connection.start();
    this.#parts.publish();
    void this.drain();
  }

  #track(mutation: QueuedMutation, caller?: Item["caller"], edits?: Optimistic): void {
    if (this.#items.has(mutation.key) || this.#answered.has(mutation.key)) return;
    edits ??= guard(() => this.#parts.options.optimistic?.[mutation.name]?.(paramsOf(mutation)));
    const layer: Layer = { edits: edits ?? {}, at: mutation.at, state: "queued" };
    this.#items.set(mutation.key, { mutation, layer, caller });
    this.#parts.views.addLayer(layer);
  }

  /** Catches up with the stored queue, and returns the mutation whose turn it is. */
  async #next(): Promise<QueuedMutation | undefined> {
    const known = [...this.#items.values()];
    const stored = await this.#parts.storage.transact((stores) => readAll<QueuedMutation>(stores("queue")));
    const storedKeys = new Set(stored?.map(({ key }) => key));
    for (const mutation of stored ?? []) this.#track(mutation);
    for (const { mutation, caller } of known) {
      if (!caller && !storedKeys.has(mutation.key)) this.#answeredElsewhere({ key: mutation.key });
    }

    // One of our own that is not stored never could be, or its answer was lost. Either way it is sent from memory.
    const waiting = ({ key }: QueuedMutation) => this.#items.has(key);
    const oldest = known.map(({ mutation }) => mutation).find(waiting);
    return oldest && !storedKeys.has(oldest.key) ? oldest : stored?.find(waiting);
  }

  /** Returns false if the mutation has to be sent again. */
  async #sendNext(): Promise<boolean> {
    const mutation = await this.#next();
    const item = mutation && this.#items.get(mutation.key);
    if (!item) return true;
    const answer = await this.#send(mutation, item.layer);
    if (!answer) return false;

    // Once the queue is empty, a reload has only the cache to show these edits from.
    if (this.size === 1) this.#parts.cache.flush();
    const { seq } = mutation;
    if (seq) await this.#parts.storage.transact((stores) => settled(stores("queue").delete(seq)));
    this.#tell({ answered: answer });
    if (!this.#take(answer.key)) return true;
    if (answer.error) this.#refuse(item, answer.error);
    else item.caller?.resolve(answer.rows ?? []);
    if (answer.error && !item.caller) {
      const { onRefused = console.error } = this.#parts.options;
      const error = toError(answer.error);
      guard(() => onRefused(error, { name: mutation.name, params: paramsOf(mutation) }));
    }
    return true;
  }

  async #send(mutation: QueuedMutation, layer: Layer): Promise<Answer | undefined> {
    const { connection, storage, views } = this.#parts;
    const { key, name, params, seq, sentAt } = mutation;
    if (sentAt && Date.now() - sentAt > keyLifeMs) {
      return {
        key,
        error: { code: "expired", message: `${name} was sent over 7 days ago, and may or may not have run` },
      };
    }
    mutation.sentAt ??= Date.now();
    if (seq && !sentAt) await storage.transact((stores) => settled(stores("queue").put(mutation)));
    await views.requested();
    try {
      return {
        key,
        rows: await connection.ask({ t: "mutate", key, name }, params, () => views.confirmLayer(layer, true)),
      };
    } catch (error) {
      const { code, message } = error as SyncerError;
      return code === "unavailable" || code === "closed" ? undefined : { key, error: { code, message } };
    }
  }

  /** Another tab got the answer. This tab's socket may be behind that one's, so the guess stays until a barrier. */
  #answeredElsewhere({ key, rows = [], error }: Answer): void {
    const item = this.#take(key);
    if (!item) return;
    if (error) return this.#refuse(item, error);
    item.layer.state = "landing";
    void this.#parts.views.confirmAfterBarrier(item.layer).then(() => item.caller?.resolve(rows));
  }

  #refuse({ layer, caller }: Item, failure: Failure): void {
    this.#parts.views.removeLayer(layer);
    this.#parts.publish();
    caller?.reject(toError(failure));
  }

  /** Marks a key as answered, and returns its item if it was still waiting. */
  #take(key: string): Item | undefined {
    const item = this.#items.get(key);
    this.#items.delete(key);
    const [oldest = key] = this.#answered.add(key);
    if (this.#answered.size > maxQueued) this.#answered.delete(oldest);
    return item;
  }

  #tell(news: News): void {
    if (!this.#parts.connection.closed) this.#channel?.postMessage(news);
  }
}

function paramsOf(mutation: QueuedMutation): Row {
  return decodeRow(parse(mutation.params) as Row);
}

/** Runs the work under the named Web Lock, or without it where the page may not have one. */
async function exclusively(name: string | undefined, work: () => Promise<boolean>): Promise<boolean> {
  const locks = globalThis.navigator?.locks;
  return name && locks ? locks.request(name, work).catch(work) : work();
}
