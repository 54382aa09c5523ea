import { useQuery } from "@syncer/client/react";
import { useEffect, useRef, useState } from "preact/hooks";
import { Heading, Placeholder } from "./panel";
import type { Draft, PageName } from "./schema";
import { languageName, plural, RevisionLine } from "./text";
import type { Wiki } from "./wiki";

const screenful = 25;

interface Props {
  wiki: Wiki;
  page: PageName;
  onEdit: (draft: Draft) => void;
  onClose: () => void;
}

/** One page: its text and its history. */
export function Article({ wiki, page, onEdit, onClose }: Props) {
  const { rows, status } = useQuery(wiki, "page", page);
  const { body, revisions } = rows[0] ?? { body: "", revisions: 0 };
  const known = status !== "loading";
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => heading.current?.focus(), []);

  return (
    <article class="card article" aria-labelledby="article-title" onKeyDown={(e) => e.key === "Escape" && onClose()}>
      <div class="bar">
        <span class="muted small">
          <bdi>{languageName(page.wiki)}</bdi>
          {known && ` · ${plural(revisions, "recent revision")}`}
        </span>
        <button class="quiet push" onClick={() => onEdit({ ...page, body, base: body, comment: "" })}>
          Edit
        </button>
        <button class="quiet" onClick={onClose}>
          Close
        </button>
      </div>
      <h2 id="article-title" ref={heading} tabIndex={-1} dir="auto" lang={page.wiki}>
        {page.title}
      </h2>
      <p class={body ? "text" : "text muted"} dir="auto">
        {body ? body : known && "No text yet: streamed edits carry only a summary and a size. Write the first lines."}
      </p>
      <History wiki={wiki} page={page} />
    </article>
  );
}

/** Infinite scroll is one live query whose LIMIT grows, so new revisions keep arriving at the top. */
function History({ wiki, page }: { wiki: Wiki; page: PageName }) {
  const [n, setN] = useState(screenful);
  const result = useQuery(wiki, "history", { ...page, n }, { keepPrevious: true });
  const full = result.rows.length >= n;

  const end = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!full || !end.current) return;
    const observer = new IntersectionObserver((entries) => {
      if (entries.some((entry) => entry.isIntersecting)) setN(n + screenful);
    });
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [full, n]);

  return (
    <>
      <Heading title="History" query="history" />
      <div class="history" role="group" aria-labelledby="history-heading" tabIndex={0}>
        <ol>
          {result.rows.map((revision) => (
            <RevisionLine key={revision.id} wiki={page.wiki} revision={revision} />
          ))}
        </ol>
        <div ref={end} class="history-end" />
        <Placeholder result={result} empty="No recent revisions." />
        {result.rows.length > 0 && (
          <p class="empty small">
            {full || result.status !== "live" ? "Waiting for older revisions…" : "Anything older has been pruned."}
          </p>
        )}
      </div>
    </>
  );
}
