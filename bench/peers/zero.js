// Zero's engine over SQLite, in one long transaction and with its operators' state in memory, which is
// faster than the table that zero-cache keeps it in. Usage: node zero.js DB
import { LogContext } from "@rocicorp/logger";
import { Database, QueryDelegate } from "@rocicorp/zero/zqlite";
import { buildPipeline } from "./node_modules/@rocicorp/zero/out/zql/src/builder/builder.js";
import { columns, revisionOf, serve } from "./engine.js";

const [ADD, REMOVE, EDIT, CHILD] = [0, 1, 2, 3];

const log = new LogContext("error");
const db = new Database(log, process.argv[2]);
db.exec("PRAGMA cache_size = -500000; BEGIN");
const tables = {};
for (const [name, types] of Object.entries(columns)) {
  db.exec(`CREATE UNIQUE INDEX ${name}_key ON ${name} (id)`); // Zero does not see a rowid as a key.
  const described = Object.entries(types).map(([column, type]) => [column, { type }]);
  tables[name] = { name, columns: Object.fromEntries(described), primaryKey: ["id"] };
}
db.exec("PRAGMA quick_check"); // It reads every page into the cache.
const delegate = new QueryDelegate(log, db, { tables });
const pages = db.prepare("SELECT * FROM page ORDER BY id").all();

/** Zero's streams are lazy, and pause with "yield" between nodes. */
function drain(stream, visit) {
  for (const node of stream) if (node !== "yield") visit?.(node);
}

function addPage(board, { row, relationships }) {
  board.putPage(row.id, row);
  drain(relationships.revisions(), (child) => board.revisions(row.id).set(child.row.id, child.row));
}

function fold(board, [kind, node, detail]) {
  if (kind === ADD) addPage(board, node);
  else if (kind === REMOVE) board.removePage(node.row.id);
  else if (kind === EDIT) board.putPage(node.row.id, node.row);
  else if (kind === CHILD) {
    const [childKind, { row }] = detail.change;
    if (childKind === REMOVE) board.revisions(node.row.id).delete(row.id);
    else board.revisions(node.row.id).set(row.id, row);
  }
}

await serve({
  watch(ast, board) {
    const pipeline = buildPipeline(ast, delegate, "board");
    pipeline.setOutput({
      push(change) {
        fold(board, change);
        return [];
      },
    });
    drain(pipeline.fetch({}), (node) => addPage(board, node));
    return () => pipeline.destroy();
  },
  edit(edit) {
    const old = pages[edit.page - 1];
    const touched = (pages[edit.page - 1] = { ...old, last_ts: edit.ts });
    const [id, page_id, user_id, ts, delta, comment] = revisionOf(edit);
    drain(delegate.getSource("revision").push([ADD, { id, page_id, user_id, ts, delta, comment }, null]));
    drain(delegate.getSource("page").push([EDIT, touched, old]));
  },
});
