package main

import (
	"os"
	"slices"
	"strings"
)

// identityVariables stay set when they are empty, so that [identityFlags.options] can refuse them.
var identityVariables = []string{"SYNCER_JWT_SECRET", "SYNCER_JWKS_URL", "SYNCER_AUTH_URL"}

// unsetEmptyVariables makes "SYNCER_X=" mean the default. Compose and systemd pass on a setting that
// nobody has filled in that way.
func unsetEmptyVariables() {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if value == "" && strings.HasPrefix(name, "SYNCER_") && !slices.Contains(identityVariables, name) {
			_ = os.Unsetenv(name) // It cannot fail for a name that is set.
		}
	}
}
