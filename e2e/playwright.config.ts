import { defineConfig } from "@playwright/test";
import { chromiumPath } from "./harness/chromium.js";

export default defineConfig({
  testMatch: "*.spec.ts",
  globalSetup: "./harness/build.ts",
  outputDir: "../.tools/e2e",
  reporter: "list",
  workers: 1,
  forbidOnly: true,
  // These only end a test that hangs. They are generous because a small machine may be busy.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: { launchOptions: { executablePath: chromiumPath() } },
});
