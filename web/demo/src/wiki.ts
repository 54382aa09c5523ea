import { type Client, createClient } from "@syncer/client";
import { guess } from "./optimistic";
import type { Draft, Schema } from "./schema";

export type Wiki = Client<Schema>;

/** A draft that the server would not save, kept so that the visitor can try again. */
export interface Refusal {
  draft: Draft;
  reason: string;
}

/** Connects to the server that sent this page. `onRefused` hears of edits queued before the last reload. */
export function openWiki(onRefused: (refusal: Refusal) => void): Wiki {
  return createClient<Schema>({
    user: "", // Nobody signs in here, but naming a user is what turns on the cache and the offline queue.
    optimistic: { create_page: guess, edit_page: guess },
    onRefused: (error, { params }) => onRefused(refusal(params as Draft, error)),
  });
}

/** Shows the draft at once, and settles when the server has answered, however long it is away. */
export async function save(wiki: Wiki, draft: Draft): Promise<Refusal | undefined> {
  try {
    await wiki.mutate(draft.base === undefined ? "create_page" : "edit_page", draft);
  } catch (error) {
    return refusal(draft, error as Error);
  }
}

function refusal(draft: Draft, { message }: Error): Refusal {
  // The schema names each CHECK with a sentence for visitors. SQLite has no such names for UNIQUE.
  const reason = message.includes("UNIQUE constraint failed")
    ? "a page with that title already exists"
    : message.replace(/.*CHECK constraint failed: /, "");
  return { draft, reason };
}
