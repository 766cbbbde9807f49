package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/parallel"
)

const (
	assumedLifetime = time.Minute // of a token whose issuer states none
	renewalWait     = 500 * time.Millisecond
)

// tokenClient follows no redirect, which would take the client secret along.
var tokenClient = &http.Client{
	Timeout:       issuerTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// tokenErrorCodes, from RFC 6749, are all of a refusal that is safe to repeat.
var tokenErrorCodes = []string{
	"invalid_request", "invalid_client", "invalid_grant",
	"unauthorized_client", "unsupported_grant_type", "invalid_scope",
}

// tokenSource supplies the tokens with which weaver logs in to a cluster.
type tokenSource struct {
	login  *config.Login
	flight singleflight.Group
	last   atomic.Pointer[tokenFetch]
}

// tokenFetch is the outcome of asking for a token. A failure keeps the token from before.
type tokenFetch struct {
	token          string
	renew, expires time.Time
	err            error
}

func (s *tokenSource) token(ctx context.Context) (string, error) {
	if s.login.TokenURL == "" {
		return reveal("token", s.login.Token)
	}
	// A silent endpoint must not hold up logins while the old token still works.
	var makeDo <-chan time.Time
	if last := s.last.Load(); last != nil && time.Until(last.expires) > 2*renewalWait {
		makeDo = time.After(renewalWait)
	}
	select {
	case <-s.flight.DoChan("", s.renewIfDue):
	case <-makeDo:
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for token_url: %w", ctx.Err())
	}
	last := s.last.Load()
	if last.err != nil && time.Now().After(last.expires) {
		return "", last.err
	}
	return last.token, nil
}

func (s *tokenSource) renewIfDue() (any, error) {
	var next tokenFetch
	if last := s.last.Load(); last != nil {
		next = *last
	}
	if time.Now().Before(next.renew) {
		return nil, nil
	}
	var token *oauth2.Token
	var err error
	// singleflight would raise a panic again where nothing can recover it.
	if caught := parallel.CatchPanic(func() { token, err = s.fetch() }); caught != nil {
		err = caught
	}
	now := time.Now()
	next.renew, next.err = now.Add(issuerPause), err
	if err == nil {
		next.token, next.expires = token.AccessToken, token.Expiry
		if token.Expiry.IsZero() {
			next.expires = now.Add(assumedLifetime)
		}
		// A broker ends the session with its token, so a late login needs a new one.
		next.renew = now.Add(next.expires.Sub(now) / 2)
	}
	s.last.Store(&next)
	return nil, nil
}

func (s *tokenSource) fetch() (*oauth2.Token, error) {
	secret, err := reveal("client_secret", s.login.ClientSecret)
	if err != nil {
		return nil, err
	}
	client := clientcredentials.Config{ClientID: s.login.ClientID, ClientSecret: secret, TokenURL: s.login.TokenURL, Scopes: s.login.Scopes}
	token, err := client.Token(context.WithValue(context.Background(), oauth2.HTTPClient, tokenClient))
	if err != nil {
		return nil, withoutSecrets(err)
	}
	return token, nil
}

// withoutSecrets drops the endpoint's own words and its URL, as either may hold a secret.
func withoutSecrets(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		answer := fmt.Sprint("status ", refusal.Response.StatusCode)
		if slices.Contains(tokenErrorCodes, refusal.ErrorCode) {
			answer += ", " + refusal.ErrorCode
		}
		return fmt.Errorf("token_url gave no token (%s); check it, client_id, client_secret and scopes", answer)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach token_url: %w", failure.Err)
	}
	return errors.New("the answer of token_url holds no access token; check that it is the issuer's token endpoint")
}
