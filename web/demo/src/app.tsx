import { useStatus } from "@syncer/client/react";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Article } from "./article";
import { Board } from "./board";
import { Composer } from "./composer";
import { Editors } from "./editors";
import { Languages } from "./languages";
import { href, useRoute } from "./route";
import { type Draft, pageKey } from "./schema";
import { Strip } from "./strip";
import { Clock, plural, Words } from "./text";
import { openWiki, type Refusal, save, type Wiki } from "./wiki";

export function App() {
  const route = useRoute();
  const [draft, setDraft] = useState<Draft | null>(null);
  const [refusals, setRefusals] = useState<Refusal[]>([]);
  const refuse = (refusal?: Refusal) => refusal && setRefusals((earlier) => [...earlier, refusal]);
  const [wiki] = useState(() => openWiki(refuse));

  const create = () => setDraft({ wiki: route.language ?? "en", title: "", body: "", comment: "" });
  const publish = (saved: Draft) => {
    void save(wiki, saved).then(refuse);
    location.assign(href({ ...route, page: { wiki: saved.wiki, title: saved.title } }));
  };
  const closePage = () => {
    location.assign(href({ ...route, page: null }));
    // On a narrow screen the board is hidden until the page has gone.
    addEventListener("hashchange", () => requestAnimationFrame(focusBoard), { once: true });
  };

  return (
    <Ticking>
      <header class="masthead">
        <img src="icon.svg" alt="" width={32} height={32} />
        <h1>Syncer wiki</h1>
        <p class="muted tagline">Every list here is a live SQL query on one SQLite file.</p>
        <Connection wiki={wiki} />
        <button class="primary" onClick={create}>
          New page
        </button>
      </header>
      <main class={route.page ? "reading" : ""}>
        <Strip wiki={wiki} />
        <Languages wiki={wiki} route={route} />
        <Board key={route.language} wiki={wiki} route={route} />
        <div class="side">
          {route.page ? (
            <Article key={pageKey(route.page)} wiki={wiki} page={route.page} onEdit={setDraft} onClose={closePage} />
          ) : (
            <>
              <Editors wiki={wiki} />
              <Suggestions />
            </>
          )}
        </div>
      </main>
      <div class="refusals" role="alert">
        {refusals.map((refusal) => (
          <Refused {...refusal} onRetry={setDraft} onDone={() => setRefusals(refusals.filter((r) => r !== refusal))} />
        ))}
      </div>
      {draft && <Composer wiki={wiki} start={draft} onSave={publish} onClose={() => setDraft(null)} />}
    </Ticking>
  );
}

function focusBoard() {
  document.getElementById("latest-heading")?.focus({ preventScroll: true });
}

function Ticking({ children }: { children: ComponentChildren }) {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <Clock.Provider value={now}>{children}</Clock.Provider>;
}

function Connection({ wiki }: { wiki: Wiki }) {
  const { connection, queued } = useStatus(wiki);
  const badges = { online: ["Live", ""], connecting: ["Connecting", "plain"], offline: ["Offline", "warn"] } as const;
  const [label, tone] = badges[connection];
  return (
    <span class={`badge connection push ${tone}`} role="status">
      {label}
      {connection !== "online" && queued > 0 && ` · ${plural(queued, "edit")} waiting`}
    </span>
  );
}

function Refused({
  draft,
  reason,
  onRetry,
  onDone,
}: Refusal & { onRetry: (draft: Draft) => void; onDone: () => void }) {
  const retry = () => {
    onDone();
    onRetry(draft);
  };
  return (
    <div class="card bar warning">
      <p>
        “<Words wiki={draft.wiki} text={draft.title} />” was not saved: {reason}.
      </p>
      <button class="push" onClick={retry}>
        Reopen
      </button>
      <button onClick={onDone}>Discard</button>
    </div>
  );
}

function Suggestions() {
  return (
    <section class="suggestions" aria-labelledby="suggestions-heading">
      <h2 id="suggestions-heading">Try this</h2>
      <ul>
        <li>
          <b>Open a second tab</b> and edit a page there. Your edit rises to the top of this board.
        </li>
        <li>
          <b>Write from outside</b> with the <code>sqlite3</code> shell. The demo printed its file’s path.
        </li>
        <li>
          <b>Stop the server</b> and reload. The board is still here, and an edit waits until the server is back.
        </li>
      </ul>
    </section>
  );
}
