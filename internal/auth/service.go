package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"github.com/syncer/syncer/pipeline/queries"
)

const (
	serviceTimeout = 5 * time.Second
	maxAnswerBytes = 1 << 20
	// maxServiceConns keeps thousands of reconnecting clients from flattening the application.
	maxServiceConns = 32
)

// service is an endpoint that the operator named. Redirects are not followed, since one could carry
// a user's cookie elsewhere, or pass a login page off as an answer.
type service struct {
	flag   string // Names it in the log, as its URL may hold a password.
	url    string
	client *http.Client
	log    zerolog.Logger
}

func newService(flag, address string, log zerolog.Logger) (*service, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("%s must be an http:// or https:// URL", flag)
	}
	client := &http.Client{
		Timeout:       serviceTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			MaxConnsPerHost:     maxServiceConns,
			MaxIdleConnsPerHost: maxServiceConns,
			IdleConnTimeout:     time.Minute,
		},
	}
	sampled := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	return &service{flag: flag, url: address, client: client, log: sampled}, nil
}

// get returns the status and body of the service's answer.
func (s *service) get(ctx context.Context, header http.Header) (int, []byte, *queries.Error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return 0, nil, s.failed("its URL is malformed")
	}
	request.Header = header
	request.Header.Set("Accept", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return 0, nil, s.unreachable(ctx, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		return 0, nil, s.unreachable(ctx, err)
	}
	if len(body) > maxAnswerBytes {
		return 0, nil, s.failed("its answer is larger than %d bytes", maxAnswerBytes)
	}
	return response.StatusCode, body, nil
}

// unreachable logs only the kinds of error that quote neither the URL nor the exchange.
func (s *service) unreachable(ctx context.Context, err error) *queries.Error {
	if ctx.Err() != nil {
		return unavailable() // The client left; the service is not at fault.
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return s.failed("%v", cause)
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return s.failed("%v", cause)
	}
	return s.failed("it gave no complete HTTP answer within %v", serviceTimeout)
}

// failed tells the operator why, and returns what the client is told.
func (s *service) failed(format string, args ...any) *queries.Error {
	s.log.Warn().Msgf("cannot verify identities with %s: %s", s.flag, fmt.Sprintf(format, args...))
	return unavailable()
}

func unavailable() *queries.Error {
	return queries.Errorf(queries.Unavailable, "the identity service is unavailable; try again")
}
