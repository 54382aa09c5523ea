import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { join } from "node:path";

/** The repository's root folder. */
export const root = fileURLToPath(new URL("../..", import.meta.url));

/** The binary under test. Set E2E_BINARY to test one that is already built. */
export const binary = process.env.E2E_BINARY ?? join(root, ".tools", "syncer");

/** Playwright's global set-up: one build for the whole run. */
export default function build(): void {
  if (process.env.E2E_BINARY) return;
  execFileSync("go", ["build", "-o", binary, "./cmd/syncer"], { cwd: root, stdio: "inherit" });
}
