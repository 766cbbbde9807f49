// Package auth checks the logins of clients and makes weaver's own logins to
// clusters. It exchanges SASL tokens and knows nothing of Kafka's framing.
package auth

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/topic-weaver/weaver/config"
)

// refusalDelay is the least time that a refusal takes, as on a Kafka broker.
// It hides how much work the refusal needed, and so whether the user exists.
const refusalDelay = 100 * time.Millisecond

var errAuthzID = errors.New("the client asked to act as another user; leave its authorization ID empty")

// Exchange is one client's attempt to log in.
type Exchange interface {
	// Step takes the client's next token and may block. The identity is set
	// once the client is logged in; the reply must be sent then too. An error
	// ends the exchange. It is for the log and must not reach the client.
	Step(ctx context.Context, token []byte) (reply []byte, id *Identity, err error)
}

// Server checks the logins of clients. It is safe for concurrent use.
type Server struct {
	users  *users
	tokens *tokenChecker // nil without oauth
}

// NewServer prepares to check logins, without using the network.
func NewServer(configured map[string]config.User, oauth *config.OAuth) (*Server, error) {
	users, err := newUsers(configured)
	if err != nil {
		return nil, err
	}
	server := &Server{users: users}
	if oauth != nil {
		if oauth.Issuer == "" || oauth.Audience == "" {
			return nil, errors.New("oauth needs both issuer and audience")
		}
		server.tokens = newTokenChecker(*oauth)
	}
	return server, nil
}

// InheritCaches takes over the issuer's keys and the derived SCRAM credentials of previous, which
// may be nil, where their settings are the same. It must precede the first login.
func (s *Server) InheritCaches(previous *Server) {
	if previous == nil {
		return
	}
	if s.tokens != nil && previous.tokens != nil {
		s.tokens.inheritKeys(previous.tokens.keys)
	}
	for name, current := range s.users.byName {
		if old := previous.users.byName[name]; old != nil && reflect.DeepEqual(old.User, current.User) {
			s.users.byName[name] = old
		}
	}
}

// Begin starts a login with the mechanism that a client asked for.
func (s *Server) Begin(mechanism string) (Exchange, error) {
	switch mechanism {
	case config.Plain:
		return &exchange{step: s.users.plainStep}, nil
	case config.ScramSHA256, config.ScramSHA512:
		return &exchange{step: (&scramLogin{users: s.users, mechanism: mechanism}).step}, nil
	case config.OAuthBearer:
		if s.tokens == nil {
			return nil, errors.New("OAUTHBEARER needs oauth: {issuer, audience} in the config")
		}
		return &exchange{step: s.tokens.step}, nil
	}
	return nil, fmt.Errorf("unknown SASL mechanism %.40q; check the client's sasl.mechanism", mechanism)
}

// Knows reports whether a SASL identity could still log in.
func (s *Server) Knows(name string) bool {
	if strings.HasPrefix(name, config.OAuthPrefix) {
		return s.tokens != nil
	}
	return s.users.byName[name] != nil
}

// exchange adds what all mechanisms share: a login ends once, and refusals look alike.
type exchange struct {
	step func(ctx context.Context, token string) (string, *Identity, error)
	over bool
}

func (e *exchange) Step(ctx context.Context, token []byte) ([]byte, *Identity, error) {
	if e.over {
		return nil, nil, errors.New("the client sent a SASL token after its login had ended")
	}
	earliestRefusal := time.Now().Add(refusalDelay)
	reply, id, err := e.step(ctx, string(token))
	e.over = id != nil || err != nil
	if err != nil {
		select {
		case <-time.After(time.Until(earliestRefusal)):
		case <-ctx.Done():
		}
		return nil, nil, err
	}
	return []byte(reply), id, nil
}

// malformed never quotes the message, which may be another mechanism's and hold a password.
func malformed(mechanism string) error {
	return fmt.Errorf("the client sent a malformed %s message; check its sasl.mechanism", mechanism)
}
