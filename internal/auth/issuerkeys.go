package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"

	"github.com/topic-weaver/weaver/internal/parallel"
)

const (
	issuerTimeout = 5 * time.Second // within a client's time to log in
	issuerPause   = time.Second     // between requests that clients can cause
	keysMaxAge    = 5 * time.Minute // how long a withdrawn key is still trusted
	maxKeysBytes  = 1 << 20
)

var errNoKeys = errors.New("it publishes no signing key")

// issuerClient fails on a response body of over maxKeysBytes.
var issuerClient = &http.Client{Transport: boundedTransport{}}

type boundedTransport struct{}

func (boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxKeysBytes)
	}
	return response, err
}

// issuerKeys holds an issuer's signing keys. Unlike oidc.RemoteKeySet it
// forgets withdrawn keys, and paces the requests that bad tokens cause.
type issuerKeys struct {
	issuer string
	url    string // empty means the one that the issuer publishes
	maxAge time.Duration

	flight singleflight.Group
	last   atomic.Pointer[keyFetch]
}

// keyFetch is the outcome of asking for keys. A failure keeps the keys from
// before, so that logins outlast an outage of the issuer.
type keyFetch struct {
	oidc.StaticKeySet
	at  time.Time
	err error
}

// VerifySignature implements oidc.KeySet.
func (k *issuerKeys) VerifySignature(ctx context.Context, jwt string) ([]byte, error) {
	if last := k.last.Load(); last != nil && time.Since(last.at) < k.maxAge {
		if payload, err := last.VerifySignature(ctx, jwt); err == nil {
			return payload, nil
		}
	}
	select {
	case <-k.flight.DoChan("", k.refresh):
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the keys of oauth.issuer: %w", ctx.Err())
	}
	last := k.last.Load()
	payload, err := last.VerifySignature(ctx, jwt)
	if err != nil && last.err != nil {
		return nil, fmt.Errorf("cannot get the keys of oauth.issuer: %w", last.err)
	}
	return payload, err
}

// refresh waits its turn rather than refusing, so that a flood of bad tokens
// cannot keep out a good one with a new key.
func (k *issuerKeys) refresh() (any, error) {
	var next keyFetch
	if last := k.last.Load(); last != nil {
		time.Sleep(issuerPause - time.Since(last.at))
		next.StaticKeySet = last.StaticKeySet
	}
	ctx, cancel := context.WithTimeout(context.Background(), issuerTimeout)
	defer cancel()
	var keys oidc.StaticKeySet
	var err error
	// singleflight would raise a panic again where nothing can recover it.
	if caught := parallel.CatchPanic(func() { keys, err = k.fetch(ctx) }); caught != nil {
		err = caught
	}
	if err == nil || errors.Is(err, errNoKeys) { // it has withdrawn them all
		next.StaticKeySet = keys
	}
	next.at, next.err = time.Now(), err
	k.last.Store(&next)
	return nil, nil
}

func (k *issuerKeys) fetch(ctx context.Context) (keys oidc.StaticKeySet, err error) {
	url, err := k.locate(ctx)
	if err != nil {
		return keys, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return keys, err
	}
	response, err := issuerClient.Do(request)
	if err != nil {
		return keys, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return keys, fmt.Errorf("%s answered with status %d", request.URL.Redacted(), response.StatusCode)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return keys, fmt.Errorf("%s is not a key set: %w", request.URL.Redacted(), err)
	}
	if set.Keys == nil {
		return keys, fmt.Errorf("%s is not a key set", request.URL.Redacted())
	}
	for _, raw := range set.Keys {
		// RFC 7517 says to pass over keys that are not understood.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	if len(keys.PublicKeys) == 0 {
		return keys, errNoKeys
	}
	return keys, nil
}

func (k *issuerKeys) locate(ctx context.Context) (string, error) {
	if k.url != "" {
		return k.url, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, issuerClient), k.issuer)
	if err != nil {
		return "", err
	}
	var published struct {
		URL string `json:"jwks_uri"`
	}
	err = provider.Claims(&published)
	return published.URL, err
}
