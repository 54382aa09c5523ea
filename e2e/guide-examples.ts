// The examples of docs/guide.md. Each is known by the word after its language: a file's name, or a command's label.
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { binary, root, test as base } from "./harness/index.js";

const guide = readFileSync(join(root, "docs", "guide.md"), "utf8");

/** An example's text, with the guide's fixed addresses swapped for the test's. */
export function example(name: string, swaps: Record<string, string> = {}): string {
  const block = [...guide.matchAll(/^```\w+ (\S+)\n(.*?)^```$/gms)].find(([, label]) => label === name);
  if (!block) throw new Error(`docs/guide.md has no example named ${name}`);
  return Object.entries(swaps).reduce((text, [from, to]) => text.replaceAll(from, to), block[2]);
}

/** The arguments of an example that runs `syncer`. */
export function argumentsOf(name: string, swaps?: Record<string, string>): string[] {
  return example(name, swaps).trim().split(" ").slice(1);
}

/** Starts in a folder with the guide's database and queries. `shell` runs one of its commands there. */
export const test = base.extend<{ shell: (name: string) => void }>({
  shell: [
    async ({ scratch }, provide) => {
      const shell = (name: string) =>
        void execSync(example(name).replace(/^syncer /, `"${binary}" `), { cwd: scratch.path });
      shell("create");
      scratch.write("queries.sql", example("queries.sql"));
      await provide(shell);
    },
    { auto: true },
  ],
});
