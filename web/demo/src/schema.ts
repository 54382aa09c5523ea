// The types of internal/demo/queries.sql.

type None = Record<string, never>;

/** A page goes by its language and title, which are known before the server has given it an id. */
export type PageName = { wiki: string; title: string };

/** A revision that the server has yet to confirm has a negative id. */
export type Revision = { id: number; ts: number; editor: string; bot: number; delta: number; comment: string };

export type BoardRow = PageName & { revisions: Revision[] };
export type Pulse = { ts: number; edits: number; evicted: number; partitions: number };

/** What a visitor has typed. `base` is the text that an edit began from; a new page has none. */
export type Draft = PageName & { body: string; comment: string; base?: string };

export interface Schema {
  queries: {
    latest: { params: { wiki: string | null }; row: BoardRow };
    languages: { params: None; row: { wiki: string; pages: number } };
    editors: { params: None; row: { editor: string; bot: number; edits: number } };
    page: { params: PageName; row: { body: string; revisions: number } };
    history: { params: PageName & { n: number }; row: Revision };
    pulse: { params: None; row: Pulse };
  };
  mutations: {
    create_page: { params: Draft; row: None };
    edit_page: { params: Draft; row: None };
  };
}

export function samePage(a: PageName, b: PageName): boolean {
  return a.wiki === b.wiki && a.title === b.title;
}

export function pageKey(page: PageName): string {
  return JSON.stringify([page.wiki, page.title]);
}
