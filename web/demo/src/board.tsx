import { useQuery } from "@syncer/client/react";
import { memo } from "preact/compat";
import { useEffect, useRef, useState } from "preact/hooks";
import { useGlide } from "./motion";
import { Heading, Placeholder } from "./panel";
import { href, type Route } from "./route";
import { type BoardRow, pageKey, samePage } from "./schema";
import { languageName, RevisionLine, Words } from "./text";
import type { Wiki } from "./wiki";

const aimingMs = 1200;

/** The pages edited last. It holds still on request, and while someone is choosing a row. */
export function Board({ wiki, route: { language, page } }: { wiki: Wiki; route: Route }) {
  const latest = useQuery(wiki, "latest", { wiki: language });
  const [paused, setPaused] = useState(false);
  const [choosing, listeners] = useChoosing();

  const shown = useRef(latest);
  if (!(paused || choosing) || shown.current.status !== "live") shown.current = latest;
  const { rows, status } = shown.current;
  const list = useGlide(rows);

  return (
    <section class="card board" aria-labelledby="latest-heading" data-status={status}>
      <Heading title={language === null ? "Latest edits" : `Latest in ${languageName(language)}`} query="latest">
        {choosing && !paused && <span class="muted small">Held while you choose</span>}
        {status === "stale" && <span class="muted small">Saved copy</span>}
        <button class="quiet" onClick={() => setPaused(!paused)}>
          {paused ? "Resume" : "Pause"}
        </button>
      </Heading>
      <ol ref={list} class="pages" {...listeners}>
        {rows.map((row) => (
          <Row key={pageKey(row)} row={row} language={language} open={page !== null && samePage(page, row)} />
        ))}
      </ol>
      <Placeholder result={shown.current} empty="No recent edits." />
    </section>
  );
}

// The client keeps the identity of a row that has not changed, so memo redraws only the edited one.
const Row = memo(function Row({ row, language, open }: { row: BoardRow; language: string | null; open: boolean }) {
  const { wiki, title, revisions } = row;
  return (
    <li class="page">
      <span class="language" title={languageName(wiki)}>
        {wiki}
      </span>
      <h3>
        <a href={href({ language, page: { wiki, title } })} aria-current={open}>
          <Words wiki={wiki} text={title} />
        </a>
      </h3>
      <ol>
        {revisions.map((revision) => (
          <RevisionLine key={revision.id} wiki={wiki} revision={revision} />
        ))}
      </ol>
    </li>
  );
});

/** Whether a pointer is moving over the list, or the keyboard is in it: nobody can hit a moving row. */
function useChoosing() {
  const [aiming, setAiming] = useState(false);
  const [focused, setFocused] = useState(false);
  const timer = useRef(0);
  useEffect(() => () => clearTimeout(timer.current), []);
  const aim = () => {
    setAiming(true);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => setAiming(false), aimingMs);
  };
  const listeners = {
    onPointerMove: aim,
    onPointerDown: aim,
    onFocusIn: (event: FocusEvent) => setFocused((event.target as Element).matches(":focus-visible")),
    onFocusOut: () => setFocused(false),
  };
  return [aiming || focused, listeners] as const;
}
