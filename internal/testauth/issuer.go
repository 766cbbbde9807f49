package testauth

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Issuer is an OpenID Connect issuer on loopback, which signs with RS256.
type Issuer struct {
	URL, JWKSURL, TokenURL string

	Down                       atomic.Bool  // while set, every request gets status 503
	Keyless                    atomic.Bool  // while set, its key set is empty
	KeyRequests, TokenRequests atomic.Int64 // counted even while it is down

	t       testing.TB
	key     atomic.Pointer[jose.JSONWebKey]
	clients sync.Map // ID to Client
}

// Client may ask the token endpoint for tokens, whose subject is its ID.
type Client struct {
	ID, Secret string
	Audience   string
	Lifetime   time.Duration // in whole seconds
}

// NewIssuer starts an issuer, which stops with the test.
func NewIssuer(t testing.TB) *Issuer {
	t.Helper()
	issuer := &Issuer{t: t}
	issuer.Rotate()
	server := httptest.NewUnstartedServer(http.HandlerFunc(issuer.serve))
	issuer.URL = "http://" + server.Listener.Addr().String()
	issuer.JWKSURL, issuer.TokenURL = issuer.URL+"/keys", issuer.URL+"/token"
	server.Start()
	t.Cleanup(server.Close)
	return issuer
}

// Register adds a client, or replaces the one with its ID.
func (i *Issuer) Register(client Client) { i.clients.Store(client.ID, client) }

// Rotate signs with a new key from now on, and withdraws the old one.
func (i *Issuer) Rotate() {
	i.t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(i.t, err)
	i.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"})
}

// Mint returns a token. A negative lifetime gives one that has expired.
func (i *Issuer) Mint(subject, audience string, lifetime time.Duration) string {
	now := time.Now()
	return i.Sign(map[string]any{"iss": i.URL, "sub": subject, "aud": audience, "iat": now.Unix(), "exp": now.Add(lifetime).Unix()})
}

// Sign returns a token with exactly these claims.
func (i *Issuer) Sign(claims map[string]any) (token string) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: i.key.Load()}, new(jose.SignerOptions).WithType("JWT"))
	if err == nil {
		token, err = jwt.Signed(signer).Claims(claims).Serialize()
	}
	if err != nil {
		i.t.Error(err) // not Fatal, as handlers call this too
	}
	return token
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	status, body := http.StatusOK, any(nil)
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		body = map[string]string{"issuer": i.URL, "jwks_uri": i.JWKSURL, "token_endpoint": i.TokenURL}
	case "/keys":
		i.KeyRequests.Add(1)
		body = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}}
		if i.Keyless.Load() {
			body = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
		}
	case "/token":
		i.TokenRequests.Add(1)
		status, body = i.grant(r)
	default:
		status = http.StatusNotFound
	}
	if i.Down.Load() {
		status, body = http.StatusServiceUnavailable, nil
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (i *Issuer) grant(r *http.Request) (status int, body any) {
	if r.PostFormValue("grant_type") != "client_credentials" {
		return http.StatusBadRequest, map[string]string{"error": "unsupported_grant_type"}
	}
	id, secret := r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	if user, password, ok := r.BasicAuth(); ok {
		id, _ = url.QueryUnescape(user)
		secret, _ = url.QueryUnescape(password)
	}
	registered, _ := i.clients.Load(id)
	client, ok := registered.(Client)
	if !ok || client.Secret != secret {
		// The refusal quotes the secret, so that a test notices who passes it on.
		return http.StatusUnauthorized, map[string]string{"error": "invalid_client", "error_description": "refused " + secret}
	}
	return http.StatusOK, map[string]any{
		"access_token": i.Mint(id, client.Audience, client.Lifetime),
		"token_type":   "Bearer",
		"expires_in":   int(client.Lifetime.Seconds()),
	}
}
