-- Version 1 of the table that makes a mutation run once for its key. It lives in the application's
-- database, so that a key commits together with its effect. Running this again changes nothing.
CREATE TABLE IF NOT EXISTS _syncer_mutations (
  owner      TEXT    NOT NULL, -- '' for no identity, else 'v1:' and a hash of who the user is
  key        TEXT    NOT NULL,
  answer     TEXT    NOT NULL, -- the RETURNING rows, as JSON
  created_at INTEGER NOT NULL, -- Unix seconds
  PRIMARY KEY (owner, key)
);
CREATE INDEX IF NOT EXISTS _syncer_mutations_by_age ON _syncer_mutations (created_at);
