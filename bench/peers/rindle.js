// Rindle's wasm engine, which holds the tables in its own memory. Usage: node rindle.js DB
import { readFile } from "node:fs/promises";
import { DatabaseSync } from "node:sqlite";
import init, { Db } from "./node_modules/@rindle/wasm/pkg/rindle.js";
import { columns, revisionOf, serve } from "./engine.js";

const wasm = await init({
  module_or_path: await readFile(new URL("node_modules/@rindle/wasm/pkg/rindle_bg.wasm", import.meta.url)),
});

// Growing a page at a time makes V8 collect garbage again and again, and the engine look several times slower.
const room = 1 << 30;
wasm.__wbindgen_free(wasm.__wbindgen_malloc(room, 8), room, 8);

const db = new Db();
const seed = new DatabaseSync(process.argv[2], { readOnly: true });
for (const [table, types] of Object.entries(columns)) {
  db.registerTable(table, { columns: Object.keys(types), primaryKey: [0] }, true);
  const transaction = db.write();
  for (const row of seed.prepare(`SELECT * FROM ${table}`).iterate()) transaction.add(table, Object.values(row));
  transaction.commit();
}
const pages = seed.prepare("SELECT * FROM page ORDER BY id").all().map(Object.values);

function fold(board, { path, op }) {
  if (path.length > 0) {
    const revisions = board.revisions(path[0].parentRow[0]);
    if (op.tag === "remove") revisions.delete(op.row[0]);
    else revisions.set(op.node.row[0], op.node.row);
  } else if (op.tag === "remove") {
    board.removePage(op.row[0]);
  } else if (op.tag === "edit") {
    board.putPage(op.new[0], op.new);
  } else {
    const { row, rels } = op.node;
    board.putPage(row[0], row);
    for (const child of rels[0].children) board.revisions(row[0]).set(child.row[0], child.row);
  }
}

let watched;

await serve({
  watch(ast, board) {
    watched = board;
    for (const change of db.query(1, ast).snapshot) fold(board, change);
    return () => db.destroyQuery(1);
  },
  edit(edit) {
    const old = pages[edit.page - 1];
    const touched = (pages[edit.page - 1] = old.with(3, edit.ts));
    const transaction = db.write();
    transaction.add("revision", revisionOf(edit));
    transaction.edit("page", old, touched);
    for (const { events } of transaction.commit()) for (const change of events) fold(watched, change);
  },
});
