export { createClient } from "./client.js";
export { SyncerError } from "./error.js";
export type {
  Client,
  ClientOptions,
  Optimistic,
  Readable,
  Result,
  Row,
  Schema,
  Snapshot,
  Status,
  View,
  ViewOptions,
} from "./types.js";
