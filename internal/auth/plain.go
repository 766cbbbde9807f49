package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"strings"

	"github.com/topic-weaver/weaver/config"
)

// plainStep checks the one message of RFC 4616.
func (all *users) plainStep(_ context.Context, message string) (string, *Identity, error) {
	fields := strings.SplitN(message, "\x00", 4)
	if len(fields) != 3 {
		return "", nil, malformed(config.Plain)
	}
	authzID, name, password := fields[0], fields[1], fields[2]
	id, err := all.login(name, authzID, func(u *user) error { return u.checkPassword(password) })
	return "", id, err
}

func (u *user) checkPassword(offered string) error {
	if u.Password.IsSet() {
		password, err := reveal("password", u.Password)
		if err != nil {
			return err
		}
		want, got := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(offered))
		if hmac.Equal(want[:], got[:]) {
			return nil
		}
	}
	stored, err := u.stored()
	if err != nil {
		return err
	}
	for mechanism, want := range stored {
		got, err := deriveKeys(mechanism, offered, want.KeyFactors)
		if err != nil {
			return err
		}
		if hmac.Equal(want.StoredKey, got.StoredKey) {
			return nil
		}
	}
	return errWrongPassword
}
