package auth

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/topic-weaver/weaver/internal/testauth"
)

func TestCertIdentity(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	cn := func(value string) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: value}
	}
	acme := pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "Acme"}
	type fields = []pkix.AttributeTypeAndValue
	for _, row := range []struct {
		name    string
		subject fields
		want    string
	}{
		{"only a common name", fields{cn("etl-1")}, "cert:CN=etl-1"},
		{"more fields follow it", fields{acme, cn("etl-1")}, "cert:CN=etl-1,O=Acme"},
		{"whatever their order", fields{cn("etl-1"), acme}, "cert:CN=etl-1,O=Acme"},
		{"no common name is dropped", fields{cn("Users"), cn("etl-1")}, "cert:CN=etl-1,CN=Users"},
		{"a value cannot pose as a field", fields{cn("etl-1,O=Acme")}, `cert:CN=etl-1\2CO=Acme`},
		{"a backslash cannot hide a field", fields{acme, cn(`etl-1\`)}, `cert:CN=etl-1\\,O=Acme`},
		{"an empty subject is still a certificate's", nil, "cert:"},
	} {
		t.Run(row.name, func(t *testing.T) {
			leaf := ca.TLS(ca.Issue(x509.Certificate{Subject: pkix.Name{ExtraNames: row.subject}})).Certificates[0].Leaf
			state := tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}}
			if got, ok := CertIdentity(state); ok {
				t.Errorf("an unverified certificate gave %q", got)
			}
			state.VerifiedChains = [][]*x509.Certificate{{leaf}}
			if got, ok := CertIdentity(state); got != row.want || !ok {
				t.Errorf("got %q, %v; want %q", got, ok, row.want)
			}
		})
	}
}
