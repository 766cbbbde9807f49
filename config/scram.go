package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// The SCRAM iteration counts that Kafka allows.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

// StoredSCRAM checks a password without holding it.
type StoredSCRAM struct {
	Mechanism                  string
	Iterations                 int
	Salt, StoredKey, ServerKey []byte
}

var (
	storedForm    = regexp.MustCompile(`^SCRAM-SHA-(256|512)\$(\d{1,9}):([^$]+)\$([^:]+):(.+)$`)
	errStoredForm = errors.New("stored credentials must look like SCRAM-SHA-256$4096:salt$StoredKey:ServerKey, the last three in base64")
)

// ParseStoredSCRAM reads credentials in the form of RFC 5803.
func ParseStoredSCRAM(text string) (StoredSCRAM, error) {
	parts := storedForm.FindStringSubmatch(text)
	if parts == nil {
		return StoredSCRAM{}, errStoredForm
	}
	// The pattern admits only numbers that fit.
	bits, _ := strconv.Atoi(parts[1])
	iterations, _ := strconv.Atoi(parts[2])
	salt, saltErr := base64.StdEncoding.DecodeString(parts[3])
	storedKey, storedErr := base64.StdEncoding.DecodeString(parts[4])
	serverKey, serverErr := base64.StdEncoding.DecodeString(parts[5])
	if errors.Join(saltErr, storedErr, serverErr) != nil || 8*len(storedKey) != bits || 8*len(serverKey) != bits {
		return StoredSCRAM{}, errStoredForm
	}
	return StoredSCRAM{"SCRAM-SHA-" + parts[1], iterations, salt, storedKey, serverKey}, CheckIterations(iterations)
}

// CheckIterations refuses a SCRAM iteration count that Kafka's clients would.
func CheckIterations(n int) error {
	if n < MinIterations || n > MaxIterations {
		return fmt.Errorf("SCRAM takes %d to %d iterations, not %d", MinIterations, MaxIterations, n)
	}
	return nil
}

func readStoredCredentials(v value) (stored []Secret) {
	seen := map[string]bool{}
	for _, item := range v.oneOrMore() {
		text := item.text()
		if text == "" {
			continue
		}
		parsed, err := ParseStoredSCRAM(text)
		if err != nil {
			item.fault("%v", err)
		} else if seen[parsed.Mechanism] {
			item.fault("scram has two credentials for %s; keep one", parsed.Mechanism)
		}
		seen[parsed.Mechanism] = true
		stored = append(stored, SecretValue(text))
	}
	return stored
}
