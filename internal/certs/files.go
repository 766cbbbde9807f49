package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
)

// watch returns a function that gives the last good value of some files. It
// compares contents, which costs little beside a handshake and, unlike
// modification times, misses no way of replacing a file.
func watch[T any](setting string, paths []string, log *zap.Logger, parse func(contents [][]byte) (T, error)) (func() T, error) {
	var (
		mu   sync.Mutex
		seen [][]byte
		good T
	)
	load := func() (changed bool, err error) {
		contents, err := readAll(paths)
		if slices.EqualFunc(contents, seen, bytes.Equal) {
			return false, nil
		}
		seen = contents
		if err != nil {
			return true, err
		}
		value, err := parse(contents)
		if err == nil {
			good = value
		}
		return true, err
	}
	if _, err := load(); err != nil {
		return nil, fmt.Errorf("%s (%s): %w", setting, strings.Join(paths, ", "), err)
	}
	log = log.With(zap.String("setting", setting), zap.Strings("files", paths))
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if changed, err := load(); err != nil {
			log.Warn("TLS files changed but cannot be used; keeping the previous ones", zap.Error(err))
		} else if changed {
			log.Info("TLS files reloaded")
		}
		return good
	}, nil
}

func readAll(paths []string) ([][]byte, error) {
	contents, errs := make([][]byte, len(paths)), make([]error, len(paths))
	for i, path := range paths {
		contents[i], errs[i] = config.ReadText(path)
	}
	return contents, errors.Join(errs...)
}

// parseCertificates refuses a file that ends inside a block, of which the
// standard library would silently use the first part.
func parseCertificates(content []byte) (*x509.CertPool, error) {
	block, rest := pem.Decode(content)
	for block != nil {
		block, rest = pem.Decode(rest)
	}
	if bytes.Contains(rest, []byte("-----")) {
		return nil, errors.New("the certificate file is cut short")
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, errors.New("no certificate in PEM form")
	}
	return pool, nil
}
