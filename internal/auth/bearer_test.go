package auth

import (
	"encoding/base64"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testauth"
)

func bearer(token string) sasl.Mechanism { return oauth.Auth{Token: token}.AsMechanism() }

func issuerAndServer(t *testing.T) (*testauth.Issuer, *Server) {
	t.Parallel()
	issuer := testauth.NewIssuer(t)
	return issuer, must(NewServer(nil, &config.OAuth{Issuer: issuer.URL, Audience: "kafka"}))
}

func reports(issuer *testauth.Issuer) sasl.Mechanism {
	return bearer(issuer.Mint("reports", "kafka", time.Hour))
}

func TestTokens(t *testing.T) {
	issuer, server := issuerAndServer(t)
	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	with := func(claim string, value any) string {
		claims := map[string]any{"iss": issuer.URL, "sub": "reports", "aud": []string{"web", "kafka"}, "exp": expiry.Unix()}
		if claims[claim] = value; value == nil {
			delete(claims, claim)
		}
		return issuer.Sign(claims)
	}
	good := with("azp", "dashboard")
	id, err := logIn(t, server, oauth.Auth{Token: good, Zid: "reports", Extensions: map[string]string{"a": "b"}}.AsMechanism())
	if err != nil || id.Name != "oauth:reports" || !id.Expires.Equal(expiry) {
		t.Errorf("got %v, %v; want oauth:reports until %v", id, err, expiry)
	}
	wantRefusal(t, server, oauth.Auth{Token: good, Zid: "admin"}.AsMechanism(), "authorization ID")

	parts := strings.Split(good, ".")
	signedWith := func(algorithm string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"`+algorithm+`"}`)) + "." + parts[1] + "."
	}
	for _, row := range []struct{ name, token, refusal string }{
		{"another audience", with("aud", "web"), "expected audience"},
		{"another issuer", with("iss", issuer.URL+"/other"), "different provider"},
		{"expired", issuer.Mint("reports", "kafka", -time.Minute), "expired"},
		{"no expiry", with("exp", nil), "expired"},
		{"not valid yet", with("nbf", expiry.Unix()), "not before"},
		{"no subject", with("sub", nil), "oauth.claim"},
		{"unsigned", signedWith("none"), "unexpected signature algorithm"},
		{"a shared secret", signedWith("HS256"), "unexpected signature algorithm"},
		{"altered", parts[0] + "." + strings.Split(with("sub", "admin"), ".")[1] + "." + parts[2], "no public keys"},
		{"not a JWT", "s3cret", "malformed jwt"},
	} {
		t.Run(row.name, func(t *testing.T) { wantRefusal(t, server, bearer(row.token), row.refusal) })
	}

	// With jwks_url nothing is asked of the issuer's own address.
	const name = "urn:example:issuer"
	byClaim := must(NewServer(nil, &config.OAuth{Issuer: name, Audience: "kafka", JWKSURL: issuer.JWKSURL, Claim: "iss"}))
	wantLogin(t, byClaim, bearer(with("iss", name)), "oauth:"+name)
}

func TestBadTokensNeitherFloodTheIssuerNorKeepOutANewKey(t *testing.T) {
	issuer, server := issuerAndServer(t)
	start := time.Now()
	wantLogin(t, server, reports(issuer), "oauth:reports")
	issuer.Rotate()
	withdrawn := reports(issuer)
	issuer.Rotate()
	var flood sync.WaitGroup
	for range 50 {
		flood.Go(func() {
			for range 3 {
				wantRefusal(t, server, withdrawn, "no public keys")
			}
		})
	}
	wantLogin(t, server, reports(issuer), "oauth:reports")
	flood.Wait()
	if got, most := issuer.KeyRequests.Load(), 1+int64(time.Since(start)/issuerPause); got > most {
		t.Errorf("%d requests for keys; want at most %d", got, most)
	}
}

func TestIssuerOutageAndWithdrawnKey(t *testing.T) {
	issuer, server := issuerAndServer(t)
	server.tokens.keys.maxAge = 0
	client := reports(issuer)
	issuer.Down.Store(true)
	wantRefusal(t, server, client, "cannot get the keys of oauth.issuer")
	issuer.Down.Store(false)
	wantLogin(t, server, client, "oauth:reports")
	issuer.Down.Store(true)
	wantLogin(t, server, client, "oauth:reports")
	issuer.Down.Store(false)
	issuer.Rotate()
	wantRefusal(t, server, client, "no public keys")
}

func TestAnIssuerMayWithdrawItsOnlyKey(t *testing.T) {
	issuer, server := issuerAndServer(t)
	server.tokens.keys.maxAge = 0
	wantLogin(t, server, reports(issuer), "oauth:reports")
	issuer.Keyless.Store(true)
	wantRefusal(t, server, reports(issuer), "publishes no signing key")
}
