// What the two engines' drivers share: the workload's rows, and the other end of measure_engines.go.
import { createInterface } from "node:readline";

export const columns = {
  page: { id: "number", title: "string", wiki: "string", last_ts: "number" },
  revision: { id: "number", page_id: "number", user_id: "number", ts: "number", delta: "number", comment: "string" },
};

/** The cells that insertRevision in workload.go gives an edit's revision. */
export const revisionOf = ({ ts, page }) => [ts, page, ts % 1000, ts, ts % 200, `Edit number ${ts}`];

/** The board as an engine's changes describe it. A row is whatever the engine makes it. */
export class Board {
  #pages = new Map();

  putPage(id, row) {
    this.#pages.set(id, { row, revisions: this.#pages.get(id)?.revisions ?? new Map() });
  }

  removePage(id) {
    this.#pages.delete(id);
  }

  revisions(pageID) {
    return this.#pages.get(pageID).revisions;
  }

  toCells() {
    const pages = [...this.#pages.values()];
    return {
      pages: pages.map((page) => Object.values(page.row)),
      revisions: pages.flatMap((page) => [...page.revisions.values()].map(Object.values)),
    };
  }
}

/** Answers a request a line. watch(ast, board) keeps board up to date until the function that it returns is called. */
export async function serve({ watch, edit }) {
  console.log("ready");
  for await (const line of createInterface({ input: process.stdin })) {
    const { edits, live, ast } = JSON.parse(line);
    const board = new Board();
    const stop = watch(ast, board);
    // The bare writes come after a query too, so that they pay for any index that it leaves.
    if (!live) stop();
    const before = process.cpuUsage();
    for (const next of edits) edit(next);
    const { user, system } = process.cpuUsage(before);
    if (live) stop();
    console.log(JSON.stringify({ micros: user + system, ...board.toCells() }));
  }
}
