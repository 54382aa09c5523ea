// Package migrations embeds the SQL that makes Syncer's own tables: the mutation keys, and the
// demo's wiki.
package migrations

import _ "embed" // For go:embed.

// Keys makes the table of mutation keys, unless it is there. It is one script that can be run again,
// not a numbered series, since Syncer keeps no table of versions in a user's database.
//
//go:embed keys.sql
var Keys string
