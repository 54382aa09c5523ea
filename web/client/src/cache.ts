// Results kept between page loads, within a size limit.
import { decodeSnapshot, stringify } from "./codec.js";
import { readAll, settled, type Storage, type Stores, type Usage } from "./storage.js";
import type { Snapshot } from "./types.js";

// A busy view changes many times a second, and only its latest rows are worth storing.
const saveEveryMs = 1000;

export class Cache {
  readonly #storage: Storage;
  readonly #maxSize: number;
  readonly #unsaved = new Map<string, Snapshot | undefined>();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(storage: Storage, maxSize: number) {
    this.#storage = storage;
    this.#maxSize = maxSize;
  }

  async load(key: string): Promise<Snapshot | undefined> {
    if (this.#unsaved.has(key)) return this.#unsaved.get(key);
    return this.#storage.transact(async (stores) => {
      const text = await settled<unknown>(stores("results").get(key));
      return typeof text === "string" ? decodeSnapshot(text) : undefined;
    });
  }

  /** Stores a result soon, or forgets it if there is none. An urgent one cuts the pause between saves short. */
  save(key: string, snapshot: Snapshot | undefined, urgent: boolean): void {
    if (!this.#storage.name) return;
    this.#unsaved.set(key, snapshot);
    if (this.#timer && !urgent) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#saveAndPause());
  }

  /** Starts to store what is waiting, as the page may be about to go. */
  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const snapshots = [...this.#unsaved];
    this.#unsaved.clear();
    if (snapshots.length > 0) void this.#storage.transact((stores) => this.#write(stores, snapshots));
  }

  #saveAndPause(): void {
    const busy = this.#unsaved.size > 0;
    this.flush();
    if (busy) this.#timer = setTimeout(() => this.#saveAndPause(), saveEveryMs);
  }

  async #write(stores: Stores, snapshots: [string, Snapshot | undefined][]): Promise<void> {
    for (const [key, snapshot] of snapshots) {
      const text = snapshot && stringify(snapshot);
      if (text && text.length <= this.#maxSize) {
        stores("results").put(text, key);
        stores("usage").put({ key, size: text.length, at: Date.now() } satisfies Usage);
      } else {
        forget(stores, key);
      }
    }

    const usage = await readAll<Usage>(stores("usage"));
    let total = 0;
    for (const { key, size } of usage.sort((a, b) => b.at - a.at)) {
      total += size;
      if (total > this.#maxSize) forget(stores, key);
    }
  }
}

function forget(stores: Stores, key: string): void {
  stores("results").delete(key);
  stores("usage").delete(key);
}
