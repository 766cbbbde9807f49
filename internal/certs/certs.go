// Package certs makes TLS configurations that follow their files, and explains
// failed handshakes. It opens no connection and starts no goroutine.
package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
)

// Server returns a listener's configuration. Each handshake uses the files as they then are.
func Server(cfg config.ServerTLS, log *zap.Logger) (*tls.Config, error) {
	pair, err := watchPair(cfg.Cert, cfg.Key, log)
	if err != nil {
		return nil, err
	}
	clientCAs, err := watchPool("tls.client_ca", cfg.ClientCA, log)
	if err != nil {
		return nil, err
	}
	listener := newConfig()
	listener.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := newConfig()
		current.Certificates = []tls.Certificate{pair()}
		if current.ClientCAs = clientCAs(); current.ClientCAs != nil {
			current.ClientAuth = tls.RequireAndVerifyClientCert
		}
		return current, nil
	}
	return listener, nil
}

// Client returns a function to call for each connection to a cluster, with
// the broker's host and no port. It reads the files as they then are.
func Client(cfg config.ClientTLS, log *zap.Logger) (func(host string) *tls.Config, error) {
	roots, err := watchPool("tls.ca", cfg.CA, log)
	if err != nil {
		return nil, err
	}
	// Given a list of certificates, Go sends none if the broker names other
	// CAs, and the broker would then call it missing instead of untrusted.
	var present func(*tls.CertificateRequestInfo) (*tls.Certificate, error)
	if cfg.Cert != "" || cfg.Key != "" {
		pair, err := watchPair(cfg.Cert, cfg.Key, log)
		if err != nil {
			return nil, err
		}
		present = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(pair()), nil }
	}
	return func(host string) *tls.Config {
		current := newConfig()
		current.ServerName = cmp.Or(cfg.ServerName, host)
		current.RootCAs = roots()
		current.GetClientCertificate = present
		return current
	}, nil
}

// newConfig asks for full records from the start: Kafka peers wait for whole
// frames, so small records only cost time.
func newConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true}
}

func watchPair(cert, key string, log *zap.Logger) (func() tls.Certificate, error) {
	return watch("tls.cert and tls.key", []string{cert, key}, log, func(contents [][]byte) (tls.Certificate, error) {
		if _, err := parseCertificates(contents[0]); err != nil {
			return tls.Certificate{}, err
		}
		return tls.X509KeyPair(contents[0], contents[1])
	})
}

// watchPool gives a nil pool for an empty path.
func watchPool(setting, path string, log *zap.Logger) (func() *x509.CertPool, error) {
	if path == "" {
		return func() *x509.CertPool { return nil }, nil
	}
	return watch(setting, []string{path}, log, func(contents [][]byte) (*x509.CertPool, error) {
		return parseCertificates(contents[0])
	})
}
