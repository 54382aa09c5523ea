import type { Result } from "@syncer/client";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import queriesFile from "../../../internal/demo/queries.sql";
import type { Schema } from "./schema";

interface Props {
  title: string;
  query: keyof Schema["queries"];
  children?: ComponentChildren;
}

/** A list's heading, with a button that shows the very SQL that the server runs for it. */
export function Heading({ title, query, children }: Props) {
  const [open, setOpen] = useState(false);
  const block = queriesFile.split("-- name: ").find((text) => text.split(/\s/, 1)[0] === query) ?? "";
  return (
    <>
      <div class="bar">
        <h2 id={`${query}-heading`} tabIndex={-1}>
          {title}
        </h2>
        <span class="push" />
        {children}
        <button class="quiet" aria-expanded={open} aria-label={`SQL for ${title}`} onClick={() => setOpen(!open)}>
          SQL
        </button>
      </div>
      {open && <pre tabIndex={0}>{block.replace(/^.*\n(--.*\n)*/, "").trim()}</pre>}
    </>
  );
}

/** Says why a list has no rows, when it has none. */
export function Placeholder({ result, empty }: { result: Result<unknown>; empty: string }) {
  if (result.error) return <p class="warning">{result.error.message}</p>;
  if (result.rows.length > 0) return null;
  return <p class="empty">{result.status === "loading" ? "Waiting for the server…" : empty}</p>;
}
