// A small application for the client's tests. Like a real one, it serves its own page and scripts, so they load
// while Syncer is down; it signs users in by cookie; and it proxies Syncer under a path prefix.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, request as forward } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { type Duplex, pipeline } from "node:stream";
import { root, type Server, test as base } from "./harness/index.js";

const schema = `
  CREATE TABLE note (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, body TEXT NOT NULL CHECK (body <> 'forbidden'));
  INSERT INTO note (owner, body) VALUES ('ann', 'Oak'), ('ann', 'Elm'), ('bob', 'Fir');`;

const queries = `
-- name: notes
SELECT id, body FROM note WHERE owner = :auth_sub ORDER BY id;
-- name: add
INSERT INTO note (owner, body) VALUES (:auth_sub, :body);`;

/** The page keeps every result that it was given in `shown`, as "status: body,body". */
const html = (user: string, script: string) => `<!doctype html><meta charset="utf-8">
<script type="module">
  import { createClient } from "${script}";
  window.client = createClient({
    ${script.startsWith("/live/") ? "" : 'url: "/live",'}
    user: ${JSON.stringify(user)},
    optimistic: { add: ({ body }) => ({ notes: (rows) => [...rows, { body: body + "?" }] }) },
  });
  window.shown = [];
  client.subscribe("notes", {}, ({ status, rows }) => {
    document.title = (status + ": " + rows.map((row) => row.body)).trim();
    shown.push(document.title);
  });
</script>`;

export class App {
  url = "";
  syncer!: Server;
  readonly #sockets = new Set<Duplex>();
  readonly #http = createServer((request, response) => {
    const user = /user=(\w+)/.exec(request.headers.cookie ?? "")?.[1] ?? "";
    const path = request.url ?? "";
    if (path === "/whoami") {
      response.writeHead(user ? 200 : 401).end(JSON.stringify({ sub: user }));
    } else if (path === "/bundled.js") {
      response.setHeader("content-type", "text/javascript");
      response.end(readFileSync(join(root, "web/client/dist/client.js")));
    } else if (path.startsWith("/live/")) {
      const upstream = forward(this.syncer.url + path.slice("/live".length), { headers: request.headers }, (answer) => {
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
      });
      upstream.on("error", () => response.writeHead(502).end()).end();
    } else {
      response.setHeader("content-type", "text/html");
      response.end(html(user, path === "/unbundled" ? "/live/client.js" : "/bundled.js"));
    }
  }).on("upgrade", (request, socket) => this.#tunnel(request, socket));

  /** While set, what Syncer sends on sockets is lost on the way. */
  losingAnswers = false;

  async listen(): Promise<void> {
    await once(this.#http.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.#http.address() as AddressInfo).port}`;
  }

  close(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#http.close().closeAllConnections();
  }

  #tunnel(request: IncomingMessage, socket: Duplex): void {
    const upstream = connect(Number(new URL(this.syncer.url).port), "127.0.0.1");
    const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${request.url?.slice("/live".length)} HTTP/1.1\r\n${headers.join("")}\r\n`);
    upstream.on("data", (data) => this.losingAnswers || socket.write(data)).on("close", () => socket.destroy());
    this.#sockets.add(socket);
    pipeline(socket, upstream, () => upstream.destroy());
  }
}

/** Starts with Ann signed in. */
export const test = base.extend<{ app: App; signIn: (user: string) => Promise<void> }>({
  signIn: ({ context }, provide) =>
    provide((value) => context.addCookies([{ name: "user", value, domain: "127.0.0.1", path: "/" }])),

  app: async ({ scratch, syncer, signIn }, provide) => {
    const app = new App();
    await app.listen();
    scratch.sqlite3("app.db", schema);
    scratch.write("queries.sql", queries);
    app.syncer = await syncer("serve", "app.db", "--queries", "queries.sql", "--auth-url", `${app.url}/whoami`);
    await signIn("ann");
    await provide(app);
    app.close();
  },
});
