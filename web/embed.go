// Package web embeds the browser code. The bundles are built from TypeScript by `make bundles`
// and committed, so that Go alone can build Syncer.
package web

import _ "embed" // for go:embed

// Client is the client library as one ES module, served at /client.js. Callers must not change it.
//
//go:embed client/dist/client.js
var Client []byte
