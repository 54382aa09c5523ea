// A user's own database, written by the sqlite3 shell and shown by a plain HTML page.
import { expect, test as base, type Server } from "./harness/index.js";
import type { Page } from "@playwright/test";

const html = `<!doctype html><meta charset="utf-8"><ol></ol>
<script type="module">
  import { createClient } from "/client.js";
  createClient().subscribe("top", {}, ({ rows, status }) => {
    const items = rows.map((row) => Object.assign(document.createElement("li"), { textContent: row.name }));
    document.querySelector("ol").replaceChildren(...items);
    document.title = status;
  });
</script>`;

const test = base.extend<{ server: Server; tabs: Page[] }>({
  server: async ({ scratch, syncer }, provide) => {
    scratch.sqlite3(
      "app.db",
      `CREATE TABLE tree (name TEXT PRIMARY KEY, votes INTEGER);
       INSERT INTO tree VALUES ('Oak', 40), ('Elm', 30), ('Ash', 20), ('Yew', 10);`,
    );
    scratch.write("queries.sql", "-- name: top\nSELECT name FROM tree ORDER BY votes DESC LIMIT 3;");
    scratch.write("public/index.html", html);
    await provide(await syncer("serve", "app.db", "--queries", "queries.sql", "--static", "public"));
  },
  tabs: async ({ context, server }, provide) => {
    const tabs = [await context.newPage(), await context.newPage()];
    for (const tab of tabs) await tab.goto(server.url);
    await expectBoards(tabs, "live", ["Oak", "Elm", "Ash"]);
    await provide(tabs);
  },
});

async function expectBoards(tabs: Page[], status: string, names: string[]) {
  for (const tab of tabs) {
    await expect(tab).toHaveTitle(status);
    await expect(tab.getByRole("listitem")).toHaveText(names);
  }
}

test("an outside write reorders the board in two tabs", async ({ scratch, tabs }) => {
  scratch.sqlite3("app.db", "UPDATE tree SET votes = 50 WHERE name = 'Ash'");
  await expectBoards(tabs, "live", ["Ash", "Oak", "Elm"]);

  scratch.sqlite3("app.db", "DELETE FROM tree WHERE name = 'Oak'");
  await expectBoards(tabs, "live", ["Ash", "Elm", "Yew"]);
});

test("a killed and restarted server heals both tabs", async ({ scratch, server, tabs }) => {
  await server.kill();
  scratch.sqlite3("app.db", "INSERT INTO tree VALUES ('Fir', 35)");
  await expectBoards(tabs, "stale", ["Oak", "Elm", "Ash"]);

  await server.start();
  await expectBoards(tabs, "live", ["Oak", "Fir", "Elm"]);
  scratch.sqlite3("app.db", "UPDATE tree SET votes = 99 WHERE name = 'Yew'");
  await expectBoards(tabs, "live", ["Yew", "Oak", "Fir"]);
});
