import type { Page } from "@playwright/test";
import { expect, expectAccessible, freeAddress, test as base, watchForTrouble } from "./harness/index.js";

const test = base.extend({
  scratch: async ({ scratch }, provide) => {
    scratch.sqlite3(
      "app.db",
      `CREATE TABLE post (id INTEGER PRIMARY KEY, title TEXT);
       CREATE TABLE reply (id INTEGER PRIMARY KEY, post_id INTEGER);
       INSERT INTO post VALUES (1, 'Oak'), (2, '<b>Elm</b>');
       INSERT INTO reply VALUES (1, 1), (2, 2);`,
    );
    scratch.write(
      "queries.sql",
      `-- name: posts
       SELECT p.id, (SELECT json_group_array(id) FROM (SELECT id FROM reply WHERE post_id = p.id ORDER BY id LIMIT 3)) AS replies
         FROM post p ORDER BY p.id DESC LIMIT 2;
       -- name: ranks
       SELECT id, rank() OVER (ORDER BY title) AS place FROM post;`,
    );
    await provide(scratch);
  },
});

const serve = ["serve", "app.db", "--queries", "queries.sql"];
const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

test("the inspector follows a query's subscribers, partitions and evictions", async ({
  context,
  page,
  scratch,
  syncer,
}) => {
  const admin = await freeAddress();
  const server = await syncer(...serve, "--admin", admin);
  const trouble = watchForTrouble(page, `http://${admin}`);
  await page.goto(`http://${admin}`);
  const posts = card(page, "posts");
  await expect(posts).toContainText(/incremental.*Subscribers0/);
  await expect(posts).toContainText(/CREATE INDEX.*reply.*post_id/);
  await expect(card(page, "ranks")).toContainText("rerun");
  await expect(card(page, "Try a query")).toHaveCount(0);

  const visitor = await context.newPage();
  await visitor.goto(`${server.url}/healthz`);
  await visitor.evaluate(`import("/client.js").then((m) => void m.createClient().subscribe("posts", {}, () => {}))`);
  await expect(posts).toContainText("Subscribers1");
  const replies = posts.getByRole("row", { name: /Source reply/ }).getByRole("cell");
  await expect(replies).toHaveText(["2", "2", "0"]);
  scratch.sqlite3("app.db", "INSERT INTO post VALUES (3, 'Ash')");
  await expect(replies).toHaveText(["2", "1", "1"]);
  await expect(card(page, "Replica lag").locator("polyline")).toHaveAttribute("points", /^\d+,[\d.]+ \d+,/);
  await expectAccessible(page);

  await page.setViewportSize({ width: 375, height: 800 });
  const chain = await posts.getByRole("rowheader", { name: /Source reply/ }).boundingBox();
  expect(chain?.width, "a phone gives the operators its whole width").toBeGreaterThan(300);
  await expect(replies).toHaveText(["2", "1", "1"]);
  await expectAccessible(page);

  await server.kill();
  await expect(page.getByRole("alert")).toHaveText("The server is not answering.");
  expect(trouble).toEqual([]);
});

test("under --dev a query can be tried live", async ({ page, scratch, syncer }) => {
  const admin = await freeAddress();
  await syncer(...serve, "--admin", admin, "--dev");
  await page.goto(`http://${admin}`);
  const trial = card(page, "Try a query");
  const run = async (sql: string, params: string) => {
    await trial.getByLabel("Parameters").fill(params);
    await trial.getByLabel("SQL").fill(sql);
    await page.keyboard.press("Control+Enter");
  };

  await run("SELECT titel FROM post", "");
  await expect(trial.getByRole("alert")).toContainText("titel");
  await run("SELECT title FROM post ORDER BY id DESC LIMIT :n", '{"n": 2}');
  await expect(trial.getByRole("cell")).toHaveText(["<b>Elm</b>", "Oak"]);
  scratch.sqlite3("app.db", "INSERT INTO post VALUES (3, NULL)");
  await expect(trial.getByRole("cell")).toHaveText(["NULL", "<b>Elm</b>"]);
  await expectAccessible(page);
});
