import { defineConfig } from "vitest/config";

// The time limit only ends a test that hangs. It is generous because a small machine may be busy.
export default defineConfig({ test: { include: ["web/**/*.test.{js,ts}"], testTimeout: 60_000 } });
