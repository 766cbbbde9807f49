// Package testauth gives tests a certificate authority, a token issuer on
// loopback and a check of MSK IAM signatures. It knows nothing of weaver.
package testauth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CA issues certificates into files that last as long as the test.
type CA struct {
	File string // its own certificate, in PEM

	t    testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Pair names the PEM files of a certificate and its unencrypted PKCS#8 key.
type Pair struct {
	Cert, Key string
	Keystore  string // both, for Java's ssl.keystore.location with type PEM
}

// NewCA makes an authority with a name of its own.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t, key: newKey(t)}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test CA " + rand.Text()},
		NotBefore:             time.Now().Add(-48 * time.Hour),
		NotAfter:              time.Now().Add(48 * time.Hour),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, ca.key.Public(), ca.key)
	check(t, err)
	ca.cert, err = x509.ParseCertificate(der)
	check(t, err)
	ca.File = writePEM(t, t.TempDir(), "ca.crt", &pem.Block{Type: "CERTIFICATE", Bytes: der})
	return ca
}

// Server issues a certificate for names and addresses; by default, loopback's.
// It also serves as a client's, as brokers connect to each other.
func (ca *CA) Server(hosts ...string) Pair {
	ca.t.Helper()
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.Issue(template)
}

// Client issues a client certificate whose subject is only a common name.
func (ca *CA) Client(commonName string) Pair {
	ca.t.Helper()
	return ca.Issue(x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// Issue signs any certificate. Unless it says otherwise, it is valid from yesterday to tomorrow.
func (ca *CA) Issue(template x509.Certificate) Pair {
	t := ca.t
	t.Helper()
	template.NotBefore = cmp.Or(template.NotBefore, time.Now().Add(-24*time.Hour))
	template.NotAfter = cmp.Or(template.NotAfter, time.Now().Add(24*time.Hour))
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	key := newKey(t)
	certDER, err := x509.CreateCertificate(rand.Reader, &template, ca.cert, key.Public(), ca.key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	certBlock, keyBlock := &pem.Block{Type: "CERTIFICATE", Bytes: certDER}, &pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}
	dir := t.TempDir()
	return Pair{
		Cert:     writePEM(t, dir, "tls.crt", certBlock),
		Key:      writePEM(t, dir, "tls.key", keyBlock),
		Keystore: writePEM(t, dir, "keystore.pem", keyBlock, certBlock),
	}
}

// TLS returns a configuration, for either side, that trusts this CA and presents the given pairs.
func (ca *CA) TLS(pairs ...Pair) *tls.Config {
	ca.t.Helper()
	pool := x509.NewCertPool()
	pool.AddCert(ca.cert)
	cfg := &tls.Config{RootCAs: pool, ClientCAs: pool, MinVersion: tls.VersionTLS12}
	for _, pair := range pairs {
		cert, err := tls.LoadX509KeyPair(pair.Cert, pair.Key)
		check(ca.t, err)
		cfg.Certificates = append(cfg.Certificates, cert)
	}
	return cfg
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return key
}

func writePEM(t testing.TB, dir, name string, blocks ...*pem.Block) string {
	t.Helper()
	var content []byte
	for _, block := range blocks {
		content = append(content, pem.EncodeToMemory(block)...)
	}
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
