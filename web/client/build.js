// Builds the module that the server embeds and serves at /client.js, and holds it to its size budget.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const outfile = "dist/client.js";
const budget = 8000;

await build({
  entryPoints: ["src/served.ts"],
  outfile,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  banner: { js: "// Code generated from web/client/src by `make bundles`. DO NOT EDIT." },
});

const size = gzipSync(readFileSync(outfile), { level: 9 }).length;
console.log(`${outfile}: ${size} bytes gzipped`);
if (size >= budget) throw new Error(`the client must stay under ${budget} bytes gzipped`);
