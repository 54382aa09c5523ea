package migrations

import "embed"

// Demo holds the goose migrations of the demo's wiki, in the folder "demo".
//
//go:embed demo/*.sql
var Demo embed.FS
