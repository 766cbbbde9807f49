package auth

import (
	"context"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/xdg-go/scram"
)

// scramLogin is the server's side of RFC 5802.
//
// Package scram reads the first message and derives the keys. It cannot check
// the final one: older librdkafka repeats its own nonce there and signs the
// message so, which Kafka accepts and that package does not.
type scramLogin struct {
	users     *users
	mechanism string

	name, authzID string
	factors       scram.KeyFactors
	binding       string // the attribute that repeats the first message's header
	nonce         string // the client's, then weaver's
	transcript    string // the messages so far, as both sides sign them
}

func (l *scramLogin) step(_ context.Context, message string) (string, *Identity, error) {
	if l.transcript == "" {
		reply, err := l.first(message)
		return reply, nil, err
	}
	return l.final(message)
}

func (l *scramLogin) first(message string) (string, error) {
	server, err := scramHashes[l.mechanism].NewServer(func(name string) (_ scram.StoredCredentials, err error) {
		l.factors, err = l.users.factors(name, l.mechanism)
		return scram.StoredCredentials{KeyFactors: l.factors}, err
	})
	if err != nil {
		return "", err
	}
	conversation := server.NewConversation()
	reply, err := conversation.Step(message)
	if err != nil {
		return "", malformed(l.mechanism)
	}
	l.name, l.authzID = conversation.Username(), conversation.AuthzID()
	bare := strings.SplitN(message, ",", 3)[2]
	l.binding = "c=" + base64.StdEncoding.EncodeToString([]byte(strings.TrimSuffix(message, bare)))
	l.nonce, _, _ = strings.Cut(strings.TrimPrefix(reply, "r="), ",")
	l.transcript = bare + "," + reply
	return reply, nil
}

func (l *scramLogin) final(message string) (reply string, id *Identity, err error) {
	unsigned, encodedProof, found := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	fields := strings.SplitN(unsigned, ",", 3)
	if !found || err != nil || len(fields) < 2 || !strings.HasPrefix(fields[1], "r=") {
		return "", nil, malformed(l.mechanism)
	}
	if fields[0] != l.binding || !strings.HasSuffix(fields[1], l.nonce) {
		return "", nil, errors.New("the client's final SCRAM message belongs to another login")
	}
	id, err = l.users.login(l.name, l.authzID, func(u *user) error {
		keys, err := u.scramKeys(l.mechanism, l.factors)
		if err == nil {
			reply, err = checkProof(scramHashes[l.mechanism], keys, l.transcript+","+unsigned, proof)
		}
		return err
	})
	return reply, id, err
}

// checkProof follows section 3 of the RFC, and returns the server's own proof.
func checkProof(hash scram.HashGeneratorFcn, keys scram.StoredCredentials, transcript string, proof []byte) (string, error) {
	sign := func(key []byte) []byte {
		mac := hmac.New(hash, key)
		mac.Write([]byte(transcript))
		return mac.Sum(nil)
	}
	clientKey := sign(keys.StoredKey)
	if len(proof) != len(clientKey) {
		return "", errWrongPassword
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	digest := hash()
	digest.Write(clientKey)
	if !hmac.Equal(digest.Sum(nil), keys.StoredKey) {
		return "", errWrongPassword
	}
	return "v=" + base64.StdEncoding.EncodeToString(sign(keys.ServerKey)), nil
}
