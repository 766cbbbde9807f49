package auth

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/xdg-go/scram"

	"github.com/topic-weaver/weaver/config"
)

const saltBytes = 16

var scramHashes = map[string]scram.HashGeneratorFcn{config.ScramSHA256: scram.SHA256, config.ScramSHA512: scram.SHA512}

// StoredSCRAM returns credentials, in the form of RFC 5803, that check a
// password without holding it.
func StoredSCRAM(mechanism, password string, iterations int) (string, error) {
	if scramHashes[mechanism] == nil {
		return "", fmt.Errorf("unknown mechanism %q; use %s or %s", mechanism, config.ScramSHA256, config.ScramSHA512)
	}
	if password == "" {
		return "", errors.New("the password is empty")
	}
	if err := config.CheckIterations(iterations); err != nil {
		return "", err
	}
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // never fails
	keys, err := deriveKeys(mechanism, password, scram.KeyFactors{Salt: string(salt), Iters: iterations})
	if err != nil {
		return "", err
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s$%d:%s$%s:%s", mechanism, iterations, encode(salt), encode(keys.StoredKey), encode(keys.ServerKey)), nil
}

func parseStored(text string) (mechanism string, keys scram.StoredCredentials, err error) {
	stored, err := config.ParseStoredSCRAM(text)
	factors := scram.KeyFactors{Salt: string(stored.Salt), Iters: stored.Iterations}
	return stored.Mechanism, scram.StoredCredentials{KeyFactors: factors, StoredKey: stored.StoredKey, ServerKey: stored.ServerKey}, err
}

// deriveKeys runs PBKDF2. It skips SASLprep, as Kafka's clients and brokers do.
func deriveKeys(mechanism, password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	client, err := scramHashes[mechanism].NewClientUnprepped("", password, "")
	if err != nil {
		return scram.StoredCredentials{}, err
	}
	return client.GetStoredCredentialsWithError(factors)
}
