// The entry point of /client.js. That file knows where the server is, under a path prefix too: beside itself.
import { type Client, type ClientOptions, createClient as create } from "./index.js";

export { SyncerError } from "./index.js";

export function createClient(options: ClientOptions = {}): Client {
  return create({ ...options, url: options.url ?? new URL(".", import.meta.url) });
}
