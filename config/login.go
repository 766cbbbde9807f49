package config

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	AWSMSKIAM   = "AWS_MSK_IAM"
)

var (
	listenerMechanisms = []string{Plain, ScramSHA256, ScramSHA512, OAuthBearer}
	loginMechanisms    = []string{Plain, ScramSHA256, ScramSHA512, OAuthBearer, AWSMSKIAM}

	passwordKeys = []string{"username", "password", "password_file"}
	grantKeys    = []string{"token_url", "client_id", "client_secret", "client_secret_file", "scopes"}
	bearerKeys   = slices.Concat([]string{"token", "token_file", "extensions"}, grantKeys)
	loginKeys    = slices.Concat(passwordKeys, bearerKeys, []string{"region"})
)

func readLogin(v value) *Login {
	if !v.given() {
		return nil
	}
	f := v.fields(append([]string{"mechanism"}, loginKeys...)...)
	i := f.need("mechanism", ScramSHA512).choice("mechanism", loginMechanisms)
	if i < 0 {
		return &Login{}
	}
	l := &Login{Mechanism: loginMechanisms[i]}
	var used []string
	switch l.Mechanism {
	case OAuthBearer:
		used = bearerKeys
		readBearer(f, l)
	case AWSMSKIAM:
		used = []string{"region"}
		l.Region = f.get("region").text()
	default:
		used = passwordKeys
		l.Username, l.Password = f.need("username", "weaver").text(), f.needSecret("password")
	}
	for _, key := range loginKeys {
		if !slices.Contains(used, key) {
			f.forbid("has no effect with "+l.Mechanism+"; remove it", key)
		}
	}
	return l
}

func readBearer(f fields, l *Login) {
	l.Extensions = f.get("extensions").textMap()
	if !f.lacks("token", "token_file") {
		l.Token = f.secret("token")
		if l.Token.IsSet() {
			f.forbid("has no effect when a token is given; remove one of them", grantKeys...)
		}
		return
	}
	if f.lacks(grantKeys...) {
		f.fault("%s needs token_file, or token_url with client_id and client_secret", OAuthBearer)
		return
	}
	l.TokenURL = f.need("token_url", "https://login.example.com/token").url()
	l.ClientID, l.ClientSecret = f.need("client_id", "weaver").text(), f.needSecret("client_secret")
	for _, word := range f.get("scopes").words() {
		l.Scopes = append(l.Scopes, strings.Fields(word.text())...)
	}
}

func (v value) url() string {
	text := v.text()
	if text == "" {
		return ""
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http":
		v.fault("%s must be a URL that starts with https://", v.key)
	case u.User != nil:
		v.fault("%s must not hold a user name or password, as URLs appear in logs", v.key)
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		v.warn("%s is reached without TLS, so anyone on the way can read or forge tokens; use https://", v.key)
	}
	return text
}

func (p *parser) readOAuth(v value) {
	if !v.given() {
		return
	}
	f := v.fields("issuer", "audience", "jwks_url", "claim")
	o := &OAuth{Audience: f.need("audience", "kafka").text(), JWKSURL: f.get("jwks_url").url(), Claim: cmp.Or(f.get("claim").text(), "sub")}
	if issuer := f.need("issuer", `"https://login.example.com"`); f.get("jwks_url").given() {
		o.Issuer = issuer.text() // only compared, never fetched
	} else {
		o.Issuer = issuer.url()
	}
	p.config.OAuth = o
}

func (p *parser) readUsers(v value) {
	if v.isEmpty() {
		// Removing the last user must be possible without rewriting the listeners.
		v.warn("users is empty, so nobody can log in with a password")
		return
	}
	p.config.Users = map[string]User{}
	for _, entry := range v.entries() {
		if kindOf(entry.key) != "" || entry.key == "" || strings.ContainsAny(entry.key, ":*") {
			entry.fault("a user's name cannot be empty or %q, nor hold : or *", Anonymous)
			continue
		}
		f := entry.named("user "+strconv.Quote(entry.key)).fields("password", "password_file", "scram")
		if f.lacks("password", "password_file", "scram") {
			f.fault("%s needs password, password_file or scram", f.key)
		}
		p.config.Users[entry.key] = User{Password: f.secret("password"), SCRAM: readStoredCredentials(f.get("scram"))}
	}
}
