package auth

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/xdg-go/scram"

	"github.com/topic-weaver/weaver/config"
)

var (
	// The name is left out, as it may be a password in the wrong setting.
	errUnknownUser   = errors.New("the client's user name is not under users")
	errWrongPassword = errors.New("wrong password")
)

// users are the names that may log in with a password.
type users struct {
	byName map[string]*user

	// A name without stored credentials, known or not, gets a salt made from
	// saltSeed, in the shape that most stored credentials have.
	saltSeed []byte
	shapes   map[string]saltShape // by mechanism
}

type saltShape struct{ bytes, iterations int }

type user struct {
	config.User

	mu          sync.Mutex
	derivedFrom [sha256.Size]byte                  // the digest of the password behind derived
	derived     map[string]scram.StoredCredentials // by mechanism
}

func newUsers(configured map[string]config.User) (*users, error) {
	all := &users{byName: map[string]*user{}, shapes: map[string]saltShape{}}
	counts := map[string]map[saltShape]int{}
	for mechanism := range scramHashes {
		all.shapes[mechanism] = saltShape{saltBytes, config.MinIterations}
		counts[mechanism] = map[saltShape]int{}
	}
	// The seed is the same on every instance. No password goes into it, or
	// the salts, which anyone may ask for, would allow guessing offline.
	seed := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		if reserved(name) {
			return nil, fmt.Errorf("user %q: %s and names that start with %s or %s are reserved; rename it", name, config.Anonymous, config.CertPrefix, config.OAuthPrefix)
		}
		u := &user{User: configured[name]}
		stored, err := u.stored()
		if err == nil && (len(stored) == 0 || u.Password.IsSet()) {
			_, err = reveal("password", u.Password)
		}
		if err != nil {
			return nil, fmt.Errorf("user %q: %w", name, err)
		}
		all.byName[name] = u
		for _, mechanism := range slices.Sorted(maps.Keys(stored)) {
			keys := stored[mechanism]
			seed.Write([]byte(keys.Salt))
			shape, count := saltShape{len(keys.Salt), keys.Iters}, counts[mechanism]
			if count[shape]++; count[shape] > count[all.shapes[mechanism]] {
				all.shapes[mechanism] = shape
			}
		}
	}
	all.saltSeed = seed.Sum(nil)
	return all, nil
}

// factors returns the salt and iterations for any name, so that the first
// SCRAM answer does not tell who exists.
func (all *users) factors(name, mechanism string) (scram.KeyFactors, error) {
	if u := all.byName[name]; u != nil {
		stored, _ := u.stored() // reported when the proof is checked
		if keys, ok := stored[mechanism]; ok {
			return keys.KeyFactors, nil
		}
	}
	shape := all.shapes[mechanism]
	salt, err := hkdf.Key(sha256.New, all.saltSeed, nil, mechanism+" "+name, shape.bytes)
	return scram.KeyFactors{Salt: string(salt), Iters: shape.iterations}, err
}

// login returns the identity of a user that passes the check.
func (all *users) login(name, authzID string, check func(*user) error) (*Identity, error) {
	u := all.byName[name]
	if u == nil {
		return nil, errUnknownUser
	}
	err := check(u)
	if err == nil && authzID != "" && authzID != name {
		err = errAuthzID
	}
	if err != nil {
		return nil, fmt.Errorf("user %q: %w", name, err)
	}
	return &Identity{Name: name}, nil
}

// stored returns the user's stored credentials as they are now, by mechanism.
func (u *user) stored() (map[string]scram.StoredCredentials, error) {
	stored := map[string]scram.StoredCredentials{}
	for _, secret := range u.SCRAM {
		text, err := reveal("scram", secret)
		if err != nil {
			return nil, err
		}
		mechanism, keys, err := parseStored(text)
		if err != nil {
			return nil, err
		}
		if _, repeated := stored[mechanism]; repeated {
			return nil, fmt.Errorf("two stored credentials for %s; keep one", mechanism)
		}
		stored[mechanism] = keys
	}
	return stored, nil
}

// scramKeys returns the stored keys, or else the password's, which are derived once.
func (u *user) scramKeys(mechanism string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	stored, err := u.stored()
	keys, ok := stored[mechanism]
	if ok || err != nil {
		return keys, err
	}
	if !u.Password.IsSet() {
		return keys, fmt.Errorf("no stored credentials for %s; add them, or change the client's sasl.mechanism", mechanism)
	}
	password, err := reveal("password", u.Password)
	if err != nil {
		return keys, err
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	if digest := sha256.Sum256([]byte(password)); digest != u.derivedFrom {
		u.derivedFrom, u.derived = digest, map[string]scram.StoredCredentials{}
	}
	if keys, ok = u.derived[mechanism]; ok && keys.KeyFactors == factors {
		return keys, nil
	}
	if keys, err = deriveKeys(mechanism, password, factors); err == nil {
		u.derived[mechanism] = keys
	}
	return keys, err
}

// reveal refuses an empty secret, which is what a half-written file looks like.
func reveal(setting string, secret config.Secret) (string, error) {
	if !secret.IsSet() {
		return "", fmt.Errorf("%s is not set", setting)
	}
	value, err := secret.Reveal()
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", setting, err)
	}
	if value == "" {
		return "", fmt.Errorf("%s is empty", setting)
	}
	return value, nil
}
