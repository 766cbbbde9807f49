package auth

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"strings"
	"time"

	"github.com/topic-weaver/weaver/config"
)

// Identity is who a client proved to be.
type Identity struct {
	Name    string    // "alice" or "oauth:<claim>"
	Expires time.Time // zero means never
}

// reserved reports whether a name belongs to another kind of identity than a user's.
func reserved(name string) bool {
	return name == config.Anonymous || strings.HasPrefix(name, config.CertPrefix) || strings.HasPrefix(name, config.OAuthPrefix)
}

// hexCommas leaves no comma inside a value, or the common name "x,O=Acme"
// would fit the pattern "cert:CN=*,O=Acme".
var hexCommas = strings.NewReplacer(`\\`, `\\`, `\,`, `\2C`)

// CertIdentity names the holder of a verified client certificate: "cert:" and
// the whole subject as in RFC 4514, but always with the common name first.
// So "cert:CN=etl-*" fits whatever other fields there are, while
// "cert:CN=etl-1" fits only a subject that has none. Without a subject it is
// "cert:" alone, which must not pass for an anonymous client.
func CertIdentity(state tls.ConnectionState) (string, bool) {
	if len(state.VerifiedChains) == 0 {
		return "", false
	}
	// The parsed Subject would drop all common names but one.
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(state.VerifiedChains[0][0].RawSubject, &subject); err != nil {
		return config.CertPrefix, true
	}
	var commonNames, others []string
	for _, field := range slices.Backward(subject) {
		text := hexCommas.Replace(pkix.RDNSequence{field}.String())
		if strings.HasPrefix(text, "CN=") {
			commonNames = append(commonNames, text)
		} else {
			others = append(others, text)
		}
	}
	return config.CertPrefix + strings.Join(append(commonNames, others...), ","), true
}
