package auth

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/topic-weaver/weaver/config"
)

// publicKeyAlgorithms leave out "none" and those with a shared secret.
var publicKeyAlgorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512,
	oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

var unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=")

// tokenChecker is the server's side of RFC 7628, for tokens that are JWTs.
type tokenChecker struct {
	keys     *issuerKeys
	verifier *oidc.IDTokenVerifier
	claim    string
}

func newTokenChecker(cfg config.OAuth) *tokenChecker {
	keys := &issuerKeys{issuer: cfg.Issuer, url: cfg.JWKSURL, maxAge: keysMaxAge}
	return &tokenChecker{
		keys:     keys,
		verifier: oidc.NewVerifier(cfg.Issuer, keys, &oidc.Config{ClientID: cfg.Audience, SupportedSigningAlgs: publicKeyAlgorithms}),
		claim:    cmp.Or(cfg.Claim, "sub"),
	}
}

// inheritKeys keeps logins working through a reload during an outage of the issuer.
func (c *tokenChecker) inheritKeys(previous *issuerKeys) {
	if c.keys.issuer == previous.issuer && c.keys.url == previous.url {
		c.keys.last.Store(previous.last.Load())
	}
}

func (c *tokenChecker) step(ctx context.Context, message string) (string, *Identity, error) {
	authzID, jwt, ok := parseBearer(message)
	if !ok {
		return "", nil, malformed(config.OAuthBearer)
	}
	token, err := c.verifier.Verify(ctx, jwt)
	if err != nil {
		// Cut short, as the error may quote a header of any length.
		return "", nil, fmt.Errorf("the client's token does not pass the oauth settings: %.400s", err.Error())
	}
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return "", nil, err
	}
	name, _ := claims[c.claim].(string)
	if name == "" {
		return "", nil, fmt.Errorf("the client's token has no text in its %q claim; set oauth.claim to the one that names the user", c.claim)
	}
	if authzID != "" && authzID != name {
		return "", nil, errAuthzID
	}
	return "", &Identity{Name: config.OAuthPrefix + name, Expires: token.Expiry}, nil
}

// parseBearer reads the client's message, and ignores its extensions.
func parseBearer(message string) (authzID, token string, ok bool) {
	header, pairs, _ := strings.Cut(message, ",\x01")
	binding, actAs, _ := strings.Cut(header, ",")
	authzID, named := strings.CutPrefix(actAs, "a=")
	if (binding != "n" && binding != "y") || (actAs != "" && !named) {
		return "", "", false
	}
	for pair := range strings.SplitSeq(pairs, "\x01") {
		if value, found := strings.CutPrefix(pair, "auth="); found {
			scheme, token, _ := strings.Cut(value, " ")
			return unescapeName.Replace(authzID), strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
		}
	}
	return "", "", false
}
