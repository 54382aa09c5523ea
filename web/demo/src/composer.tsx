import { useQuery } from "@syncer/client/react";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Draft } from "./schema";
import { languageName, Words } from "./text";
import type { Wiki } from "./wiki";

interface Props {
  wiki: Wiki;
  start: Draft;
  onSave: (draft: Draft) => void;
  onClose: () => void;
}

/** The dialog that edits a page, or creates one when the draft has no base. */
export function Composer({ wiki, start, onSave, onClose }: Props) {
  const creating = start.base === undefined;
  // The draft's own language comes first, which makes it the one selected.
  const languages = new Set([start.wiki, ...useQuery(wiki, "languages", {}).rows.map((row) => row.wiki)]);
  // The page is live here too, so a visitor sees a rival edit before deciding to overwrite it.
  const current = useQuery(wiki, "page", creating ? null : { wiki: start.wiki, title: start.title });
  const base = current.rows[0]?.body ?? start.base;

  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const submit = (event: Event) => {
    event.preventDefault();
    const typed = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement)) as Partial<Draft>;
    const draft = { ...start, ...typed };
    dialog.current?.close();
    onSave(creating ? { ...draft, title: draft.title.trim() } : { ...draft, base });
  };

  return (
    <dialog ref={dialog} class="card composer" aria-labelledby="composer-heading" onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id="composer-heading">{creating ? "New page" : <Words wiki={start.wiki} text={start.title} />}</h2>
        {creating && (
          <div class="naming">
            <label class="field">
              Title
              <input required pattern=".*\S.*" maxLength={255} dir="auto" name="title" defaultValue={start.title} />
            </label>
            <label class="field">
              Language
              <select name="wiki">
                {[...languages].map((code) => (
                  <option key={code} value={code}>
                    {languageName(code)}
                  </option>
                ))}
              </select>
            </label>
          </div>
        )}
        {base !== start.base && (
          <p class="warning" role="alert">
            Saving will replace someone else’s newer text: “<Words wiki={start.wiki} text={base ?? ""} />”
          </p>
        )}
        <label class="field">
          Text
          <textarea rows={7} dir="auto" name="body" defaultValue={start.body} />
        </label>
        <label class="field">
          Summary
          <input dir="auto" name="comment" defaultValue={start.comment} />
        </label>
        <div class="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class="primary">Save</button>
        </div>
      </form>
    </dialog>
  );
}
