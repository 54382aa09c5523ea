package wsproto

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/syncer/syncer/internal/auth"
	"github.com/syncer/syncer/pipeline/queries"
)

const anyOrigin = "*"

// origins is the set of other pages that may connect, each written as a browser writes it.
type origins map[string]bool

// CheckOrigins returns the error that [NewServer] would for this [Options.Origins].
func CheckOrigins(list []string) error {
	_, err := parseOrigins(list)
	return err
}

func parseOrigins(list []string) (origins, error) {
	set := origins{}
	for _, entry := range list {
		if entry == anyOrigin {
			set[anyOrigin] = true
			continue
		}
		u, err := url.Parse(strings.ToLower(strings.TrimSpace(entry)))
		if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || strings.Trim(u.Path, "/") != "" {
			return nil, fmt.Errorf("--origin %q is not an origin such as https://app.example.com or http://localhost:5173", entry)
		}
		set[u.Scheme+"://"+withoutDefaultPort(u.Scheme, u.Host)] = true
	}
	return set, nil
}

func withoutDefaultPort(scheme, host string) string {
	switch scheme {
	case "http":
		return strings.TrimSuffix(host, ":80")
	case "https":
		return strings.TrimSuffix(host, ":443")
	default:
		return host
	}
}

// trusts reports whether a request may act with the user's cookies. A browser attaches them
// whichever page asks, and says truthfully which page that is. Other clients name none.
func (o origins) trusts(r *http.Request) bool {
	origin := strings.ToLower(r.Header.Get("Origin"))
	if origin == "" || (origin != anyOrigin && o[origin]) {
		return true
	}
	u, err := url.Parse(origin)
	return err == nil && u.Host != "" && strings.EqualFold(u.Host, withoutDefaultPort(u.Scheme, r.Host))
}

// checkOrigin returns the credentials that a request may use, or answers that its page is refused.
func (s *Server) checkOrigin(w http.ResponseWriter, r *http.Request) (auth.Credentials, bool) {
	credentials := auth.Credentials{Authorization: r.Header.Get("Authorization")}
	if s.origins.trusts(r) {
		credentials.Cookie = strings.Join(r.Header.Values("Cookie"), "; ")
		return credentials, true
	}
	if s.origins[anyOrigin] {
		return credentials, true
	}
	refusal := queries.Errorf(queries.Unauthorized,
		"a page from %.100q may not connect to %.100q; add it to --origin, or have the proxy pass on the Host header", r.Header.Get("Origin"), r.Host)
	s.refusals.Warn().Msg(refusal.Message)
	writeErrorWithStatus(w, http.StatusForbidden, refusal)
	return auth.Credentials{}, false
}

// isLocal reports whether a request came from this machine and was addressed to it. The address
// alone would let in any site whose name has been pointed at 127.0.0.1 (DNS rebinding).
func isLocal(r *http.Request) bool {
	return isLoopback(r.RemoteAddr) && isLoopback(r.Host)
}

func isLoopback(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
