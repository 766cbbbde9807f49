package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"
)

// path reads a path, which is relative to the config file.
func (v value) path() string {
	path := v.text()
	if path == "" {
		return ""
	}
	if strings.Contains(path, "-----BEGIN") {
		v.fault("%s must be the path of a PEM file, not its content", v.key)
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(v.p.filename), path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		v.fault("%s: %v", v.key, err)
	}
	return path
}

// file reads a path and, if files are being checked and it can, the content.
func (v value) file() (path string, content []byte, read bool) {
	if path = v.path(); path == "" || !v.p.readFiles {
		return path, nil, false
	}
	content, err := ReadText(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// The path stays out of the message: it may be a secret under the wrong key.
		v.fault("%s cannot be read: %v; a relative path starts at the config file's directory", v.key, failure.Err)
	}
	return path, content, err == nil
}

// secret reads key, or key_file.
func (f fields) secret(key string) Secret {
	inline, file := f.get(key), f.get(key+"_file")
	switch {
	case inline.given() && file.given():
		file.fault("give %s or %s, not both", inline.key, file.key)
	case inline.given():
		return SecretValue(inline.verbatim())
	case file.given():
		path, content, read := file.file()
		if read && strings.TrimSpace(string(content)) == "" {
			file.fault("%s names an empty file", file.key)
		}
		return SecretFile(path)
	}
	return Secret{}
}

// needSecret is secret for one that must be there.
func (f fields) needSecret(key string) Secret {
	if f.lacks(key, key+"_file") {
		f.fault("%s needs %s or %s_file", f.key, key, key)
	}
	return f.secret(key)
}

func (v value) authority() string {
	path, content, read := v.file()
	if read && !x509.NewCertPool().AppendCertsFromPEM(content) {
		v.fault("%s holds no PEM certificate; convert a JKS or PKCS #12 store to PEM", v.key)
	}
	return path
}

func (f fields) keyPair() (cert, key string) {
	cert, certPEM, certRead := f.need("cert", "tls.crt").file()
	key, keyPEM, keyRead := f.need("key", "tls.key").file()
	if certRead && keyRead {
		if _, err := tls.X509KeyPair(certPEM, keyPEM); err != nil {
			f.get("cert").fault("cert and key must be a matching pair of PEM files, without a passphrase (%v)", err)
		}
	}
	return cert, key
}

func readServerTLS(v value) *ServerTLS {
	if !v.given() {
		return nil
	}
	f := v.fields("cert", "key", "client_ca")
	t := &ServerTLS{ClientCA: f.get("client_ca").authority()}
	t.Cert, t.Key = f.keyPair()
	return t
}

func readClientTLS(v value) *ClientTLS {
	if !v.given() {
		return nil
	}
	if v.node.Kind == yaml.ScalarNode {
		v.fault("write tls: {} to trust the system's roots, or tls: {ca: ca.crt}; for plaintext, leave tls out")
		return &ClientTLS{}
	}
	f := v.fields("ca", "cert", "key", "server_name")
	t := &ClientTLS{CA: f.get("ca").authority(), ServerName: f.get("server_name").text()}
	if f.get("cert").given() || f.get("key").given() {
		t.Cert, t.Key = f.keyPair()
	}
	return t
}
