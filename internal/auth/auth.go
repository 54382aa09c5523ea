// Package auth turns what a client presents into verified claims, by checking a JWT or by asking the
// application.
//
// It fails closed: a check that cannot be made is "unavailable", never a pass. Its errors and logs
// hold no part of a token or a cookie, so an error from a library that has seen one is replaced,
// not wrapped.
package auth

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/syncer/syncer/pipeline/queries"
)

// minSecretBytes is the least that RFC 7518 allows for HS256.
const minSecretBytes = 32

// Options say where identity comes from. With both tokens and URL configured, a bearer token is
// checked here and everything else goes to the application.
type Options struct {
	Secret   string        // Verifies HMAC tokens.
	JWKSURL  string        // Lists the public keys that verify RSA, ECDSA and Ed25519 tokens.
	Issuer   string        // If set, a token's iss must equal it.
	Audience string        // If set, a token's aud must include it.
	URL      string        // The application's endpoint that answers with claims.
	Recheck  time.Duration // How long an answer from URL stands. Zero means a minute.
	Log      zerolog.Logger
}

// Credentials are the values of a client's headers of the same names.
type Credentials struct {
	Authorization string
	Cookie        string
}

// Identity is the outcome of a check. The zero Identity is nobody.
type Identity struct {
	Claims  queries.Claims
	Expires time.Time     // When it ends. Zero means never.
	Recheck time.Duration // When to verify the same credentials again. Zero means never.
}

// Verifier checks credentials, for any number of goroutines. It starts none that outlive a fetch.
type Verifier struct {
	tokens      *tokens  // Nil unless a secret or a key set is configured.
	application *service // Nil unless URL is configured.
	recheck     time.Duration
}

// New returns nil when opts configure no identity. It makes no request, so Syncer can start before
// the services that it names.
func New(opts Options) (*Verifier, error) {
	hasTokens := opts.Secret != "" || opts.JWKSURL != ""
	switch {
	case !hasTokens && (opts.Issuer != "" || opts.Audience != ""):
		return nil, errors.New("--jwt-issuer and --jwt-audience need --jwt-secret or --jwks-url")
	case opts.Recheck < 0:
		return nil, errors.New("--auth-recheck must not be negative")
	case !hasTokens && opts.URL == "":
		return nil, nil
	case opts.Secret != "" && len(opts.Secret) < minSecretBytes:
		opts.Log.Warn().Msgf("--jwt-secret is shorter than %d bytes, so anyone who holds a token may be able to guess it", minSecretBytes)
	}
	v := &Verifier{recheck: cmp.Or(opts.Recheck, time.Minute)}
	var err error
	if hasTokens {
		if v.tokens, err = newTokens(opts); err != nil {
			return nil, err
		}
	}
	if opts.URL != "" {
		if v.application, err = newService("--auth-url", opts.URL, opts.Log); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// Verify returns who c belongs to, which is nobody when there is no token or the application knows
// no such user. It fails with unauthorized for a bad token, and with unavailable when it cannot tell.
func (v *Verifier) Verify(ctx context.Context, c Credentials) (Identity, *queries.Error) {
	scheme, token, _ := strings.Cut(c.Authorization, " ")
	switch {
	case v.tokens != nil && strings.EqualFold(scheme, "Bearer"):
		return v.tokens.verify(ctx, strings.TrimSpace(token))
	case v.application != nil:
		return v.askApplication(ctx, c)
	default:
		return Identity{}, nil
	}
}
