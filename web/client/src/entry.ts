// What one view shows: the server's rows, with optimistic layers on top.
//
// A write's real effect can arrive before its acknowledgement, and a guess applied on top of it would show
// the row twice. So while a view has layers, they are applied to `base`, the rows from before the writes,
// and `server` moves on unseen. The update that acknowledges the writes swaps both at once.
import { decodeRow } from "./codec.js";
import type { ViewChange } from "./connection.js";
import { guard, type SyncerError, toError } from "./error.js";
import { applyPatch, reuseRows } from "./patch.js";
import { Store } from "./store.js";
import type { Optimistic, Result, Row, Snapshot } from "./types.js";

/** One write's optimistic update. */
export interface Layer {
  readonly edits: Optimistic;
  /** When the write was made. Layers apply in this order. */
  readonly at: number;
  /** `queued`: a mutation awaiting its turn or its answer. `landing`: it may commit at any time. `shown`: `server` has it. */
  state: "queued" | "landing" | "shown";
}

export const loading: Result<never> = { status: "loading", rows: [], columns: [], pending: false };

export function staleResult({ rows, columns }: Snapshot): Result {
  return { status: "stale", rows, columns, pending: false };
}

/** The state that all equal subscriptions share. */
export class Entry {
  readonly store = new Store<Result>(loading);
  readonly name: string;
  readonly params: Row;
  server: Snapshot | undefined;
  base: Snapshot | undefined;
  layers: Layer[] = [];
  error: SyncerError | undefined;
  /** Whether the current subscription has been answered, so that `server` is up to date. */
  live = false;

  constructor(name: string, params: Row) {
    this.name = name;
    this.params = params;
  }

  /** Whether layers are keeping newer rows from view. */
  get withholding(): boolean {
    return this.base !== this.server;
  }

  /** Starts from rows that the server has not confirmed. */
  seed(snapshot: Snapshot): void {
    this.server = this.base = snapshot;
  }

  apply({ tag, columns, rows, patch = [], error }: ViewChange): void {
    if (error) return this.fail(toError(error));
    const held = this.server;
    this.server = undefined; // If the patch throws, the next subscription asks for all the rows.
    if (rows) this.server = { tag, columns: columns ?? held?.columns ?? [], rows: rows.map(decodeRow) };
    else if (held) this.server = { tag, columns: held.columns, rows: applyPatch(held.rows, patch) };
    else throw new Error(`a patch came for ${this.name}, which has no rows`);
    this.error = undefined;
  }

  fail(error: SyncerError): void {
    this.error = error;
    this.server = this.base = undefined;
  }

  addLayer(layer: Layer): void {
    if (Object.hasOwn(layer.edits, this.name)) this.layers = [...this.layers, layer].sort((a, b) => a.at - b.at);
  }

  /**
   * Moves `base` up to the server's rows, if they cannot hold the effect of a layer that remains.
   * `betweenMutations` says that no queued mutation has been sent, which is so as one is acknowledged.
   */
  rebase(betweenMutations = false): void {
    if (!this.live && this.layers.length > 0) return;
    const remaining = this.layers.filter(({ state }) => state !== "shown");
    if (remaining.every(({ state }) => betweenMutations && state === "queued")) {
      this.layers = remaining;
      this.base = this.server;
    }
  }

  /** Sets the store's value, without notifying. It stays the same object if nothing visible changed. */
  render(): void {
    const old = this.store.value;
    const { error, base } = this;
    const pending = !error && this.layers.length > 0;
    const rows = reuseRows(old.rows, pending ? this.#guess() : (base?.rows ?? loading.rows));
    // The next patch must start from the objects on show, or their identity would be lost then.
    if (base && !pending && !this.withholding && rows !== base.rows) this.seed({ ...base, rows });

    const status = this.#status();
    const columns = base?.columns ?? loading.columns;
    const same = status === old.status && rows === old.rows && pending === old.pending && error === old.error;
    if (same && String(columns) === String(old.columns)) return;
    this.store.value = { status, rows, columns, pending, ...(error && { error }) };
  }

  #status(): Result["status"] {
    if (this.error) return "failed";
    if (!this.base) return "loading";
    // Cached rows do not become live just because newer ones wait behind a layer.
    return this.live && (!this.withholding || this.store.value.status === "live") ? "live" : "stale";
  }

  #guess(): readonly Row[] {
    let rows: readonly Row[] = this.base?.rows ?? [];
    for (const { edits } of this.layers) rows = guard(() => edits[this.name]?.(rows, this.params)) ?? rows;
    return rows;
  }
}
