// The React hooks in a browser, against the real server.
import { build } from "esbuild";
import { expect, root, test } from "./harness/index.js";

const source = `
  import { memo } from "react";
  import { createRoot } from "react-dom/client";
  import { createClient } from "./web/client/src/index.js";
  import { useQuery } from "./web/client/src/react.js";

  const client = createClient();
  window.rendered = [];
  const Tree = memo(({ row }) => {
    rendered.push(row.name);
    return <li>{row.name} {row.votes}</li>;
  });
  const Board = () => useQuery(client, "top", {}).rows.map((row) => <Tree key={row.name} row={row} />);
  createRoot(document.querySelector("ol")).render(<Board />);`;

test("an unchanged row does not render again, when it moves or after a restart", async ({ page, scratch, syncer }) => {
  const stdin = { contents: source, loader: "jsx", resolveDir: root } as const;
  await build({ stdin, bundle: true, jsx: "automatic", outfile: `${scratch.path}/public/app.js` });
  scratch.write("public/index.html", '<!doctype html><ol></ol><script src="app.js"></script>');
  scratch.write("queries.sql", "-- name: top\nSELECT name, votes FROM tree ORDER BY votes DESC;");
  scratch.sqlite3(
    "app.db",
    "CREATE TABLE tree (name, votes); INSERT INTO tree VALUES ('Oak', 3), ('Elm', 2), ('Ash', 1)",
  );
  const server = await syncer("serve", "app.db", "--queries", "queries.sql", "--static", "public");

  async function expectBoard(items: string[], rendered: string[]) {
    await expect(page.getByRole("listitem")).toHaveText(items);
    expect(await page.evaluate(() => window.rendered.splice(0))).toEqual(rendered);
  }

  await page.goto(server.url);
  await expectBoard(["Oak 3", "Elm 2", "Ash 1"], ["Oak", "Elm", "Ash"]);
  scratch.sqlite3("app.db", "UPDATE tree SET votes = 9 WHERE name = 'Ash'");
  await expectBoard(["Ash 9", "Oak 3", "Elm 2"], ["Ash"]);

  await server.kill();
  scratch.sqlite3("app.db", "UPDATE tree SET votes = 5 WHERE name = 'Elm'");
  await server.start();
  await expectBoard(["Ash 9", "Elm 5", "Oak 3"], ["Elm"]);
});
