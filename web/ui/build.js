// Builds the page in the current folder (the demo or the inspector) into dist/, from the entry points given.
import { basename } from "node:path";
import { build } from "esbuild";

// Pages load the client from the server, as a user's plain HTML page would, and so hold no second copy of it.
const servedClient = {
  name: "served-client",
  setup: (builder) =>
    builder.onResolve({ filter: /^@syncer\/client$/ }, () => ({ path: "./client.js", external: true })),
};
const generated = `/* Code generated from web/${basename(process.cwd())}/src by \`make bundles\`. DO NOT EDIT. */`;

await build({
  entryPoints: process.argv.slice(2),
  entryNames: "[name]",
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  loader: { ".html": "copy", ".svg": "copy", ".sql": "text" },
  // The client's React hooks run on Preact, which keeps the committed bundles small.
  alias: { react: "preact/compat" },
  plugins: [servedClient],
  banner: { js: generated, css: generated },
});
