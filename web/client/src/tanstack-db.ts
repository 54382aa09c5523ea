// Feeds a TanStack DB collection from a live query.
import type { CollectionConfig, SyncConfig } from "@tanstack/db";
import type { Client, ParamsOf, QueryName, Result, Row, RowOf, Schema, View } from "./types.js";

type Key = string | number;
type SyncTarget<R extends object, K extends Key> = Parameters<SyncConfig<R, K>["sync"]>[0];
type Passed<R extends object, K extends Key> = Omit<CollectionConfig<R, K>, "sync" | "schema">;

/** TanStack's own options (`getKey`, `onInsert` and so on), and the query that fills the collection. */
export type SyncerCollectionConfig<S extends Schema, N extends QueryName<S>, K extends Key> = Passed<
  RowOf<S["queries"][N]>,
  K
> & { client: Client<S>; name: N; params: ParamsOf<S["queries"][N]> };

/**
 * Options for `createCollection`. Write handlers should await `client.mutate` or `client.write`: those resolve once
 * the change has reached the collection, which is when TanStack may drop its optimistic state.
 */
export function syncerCollectionOptions<S extends Schema, N extends QueryName<S>, K extends Key>(
  config: SyncerCollectionConfig<S, N, K>,
): CollectionConfig<RowOf<S["queries"][N]>, K> & { schema?: never };
export function syncerCollectionOptions({
  client,
  name,
  params,
  ...passed
}: Passed<Row, Key> & { client: Client; name: string; params: Row }): CollectionConfig<Row, Key> {
  const view = client.view(name, params);
  return { ...passed, sync: { rowUpdateMode: "full", sync: (target) => mirror(view, passed.getKey, target) } };
}

/** Writes each result as one transaction. Unchanged rows keep their identity, so finding the changes is cheap. */
function mirror(view: View, getKey: (row: Row) => Key, target: SyncTarget<Row, Key>): () => void {
  let held = new Map<Key, Row>();
  return view.subscribe(({ status, rows, error }: Result) => {
    if (status === "loading") return;
    const next = new Map(rows.map((row) => [getKey(row), row]));
    target.begin();
    for (const key of held.keys()) {
      if (!next.has(key)) target.write({ type: "delete", key });
    }
    for (const [key, value] of next) {
      if (held.get(key) !== value) target.write({ type: held.has(key) ? "update" : "insert", value });
    }
    held = next;
    void target.commit();
    if (error) target.markError(error);
    else if (target.collection.status !== "ready") target.markReady();
  });
}
