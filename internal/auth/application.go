package auth

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"unicode"

	"github.com/syncer/syncer/pipeline/queries"
)

// askApplication passes the client's two headers on, and nothing else of its request.
func (v *Verifier) askApplication(ctx context.Context, c Credentials) (Identity, *queries.Error) {
	if strings.ContainsFunc(c.Authorization, unicode.IsControl) {
		return Identity{}, refusal("is malformed")
	}
	header := http.Header{}
	if c.Authorization != "" {
		header.Set("Authorization", c.Authorization)
	}
	if c.Cookie != "" {
		header.Set("Cookie", c.Cookie)
	}
	status, body, err := v.application.get(ctx, header)
	switch {
	case err != nil:
		return Identity{}, err
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return Identity{}, nil
	case status != http.StatusOK:
		return Identity{}, v.application.failed("it answered %d; it must answer 200, 401 or 403, and redirects are not followed", status)
	}
	var claims queries.Claims
	if json.Unmarshal(body, &claims) != nil || claims == nil {
		return Identity{}, v.application.failed("its answer is not a JSON object")
	}
	return Identity{Claims: claims, Recheck: v.recheck}, nil
}
