import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const names = ["chromium", "chromium-browser", "google-chrome"];

/** The system's browser: $CHROMIUM, or the first one on the PATH. Playwright downloads none. */
export function chromiumPath(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env.CHROMIUM ?? candidates.find((candidate) => existsSync(candidate));
  if (!path) {
    throw new Error("Chromium is not on the PATH: install it, or set CHROMIUM to its executable");
  }
  return path;
}
