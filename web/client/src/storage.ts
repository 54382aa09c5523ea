// One user's IndexedDB database. Storage is a convenience: when it is missing, full or refused, work on it is skipped.
import { route } from "./route.js";
import type { ClientOptions } from "./types.js";

/** The stored format. Queued mutations must survive an upgrade; results may be thrown away. */
const version = 1;

/** A record of the `queue` store, under an increasing `seq`. */
export interface QueuedMutation {
  seq?: number;
  /** Lets the server recognise a repeat. */
  key: string;
  name: string;
  /** JSON text. */
  params: string;
  at: number;
  /** When it was first sent, if it has been. */
  sentAt?: number;
}

/** A record of the `usage` store. The `results` store has the JSON text of a snapshot under the same key. */
export interface Usage {
  key: string;
  size: number;
  at: number;
}

export type Stores = (name: "results" | "usage" | "queue") => IDBObjectStore;

export class Storage {
  /** Also names the lock and the channel that this user's tabs share. Unset when nothing is to be stored. */
  readonly name: string | undefined;
  readonly #database: Promise<IDBDatabase | undefined> | undefined;

  constructor({ url, user }: Pick<ClientOptions, "url" | "user">) {
    if (user === undefined || !globalThis.indexedDB) return;
    this.name = `syncer ${route(url, "").href} ${user}`;
    this.#database = open(this.name).catch(() => undefined);
  }

  /** Runs a transaction. Resolves with the work's value once it has committed, or with undefined if it could not. */
  async transact<T>(work: (stores: Stores) => Promise<T>): Promise<T | undefined> {
    try {
      const transaction = (await this.#database)?.transaction(["results", "usage", "queue"], "readwrite");
      if (!transaction) return undefined;
      const committed = new Promise((resolve, reject) => {
        transaction.oncomplete = resolve;
        transaction.onabort = reject;
      });
      const [, value] = await Promise.all([committed, work((name) => transaction.objectStore(name))]);
      return value;
    } catch {
      return undefined;
    }
  }

  /** Deletes the database, which makes every client that has it open let go. */
  async clear(): Promise<void> {
    if (this.name && (await this.#database)) await settled(indexedDB.deleteDatabase(this.name));
  }

  /** Transactions that were already asked for still finish. */
  close(): void {
    void this.#database?.then((database) => database?.close());
  }
}

export function settled<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(new Error("IndexedDB failed", { cause: request.error }));
  });
}

export function readAll<T>(store: IDBObjectStore): Promise<T[]> {
  return settled(store.getAll() as IDBRequest<T[]>);
}

async function open(name: string): Promise<IDBDatabase> {
  const request = indexedDB.open(name, version);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("results");
    request.result.createObjectStore("usage", { keyPath: "key" });
    request.result.createObjectStore("queue", { keyPath: "seq", autoIncrement: true });
  };
  const database = await settled(request);
  database.onversionchange = () => database.close();
  return database;
}
