package router

// SASLHandshake (v0-1) and SASLAuthenticate (v0-2) end at weaver. After
// handshake v0 the tokens come as bare frames; after v1 in SASLAuthenticate,
// and the client may then log in again on the same connection (KIP-368).

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/auth"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/proxy"
)

const (
	// maxLoginBytes is the largest frame before a login. It has room for a JWT with many claims.
	maxLoginBytes = 64 << 10
	// loginFailed is all that a client is told, whatever the reason.
	loginFailed = "Authentication failed: the credentials are wrong, or give no access"
)

var (
	errNoSASL      = errors.New("the client began a SASL login on a listener without sasl; set its security.protocol to PLAINTEXT or SSL, or add sasl to the listener")
	errTokenEnded  = proxy.Routine(errors.New("the client's token expired before it logged in again"))
	errOutOfTurn   = errors.New("the client sent a SASL request out of turn")
	errAnotherUser = errors.New("the client came back as another user, which takes a new connection")
)

// login is where a connection stands with SASL.
type login struct {
	pending   bool   // only a login may be asked for
	mechanism string // empty before the first handshake
	tokensDue bool
	bare      bool          // they come without a Kafka header
	exchange  auth.Exchange // begun at the first token, so that the config then in force judges it
}

// awaitLogin holds back all other requests, for no longer than limits.login.
func (s *session) awaitLogin() {
	limit := s.weave.config.Limits.Login
	s.login.pending = true
	s.watches.set(loginDeadline, time.AfterFunc(limit, func() {
		s.conn.Refuse(fmt.Errorf("the client did not log in within limits.login (%s)", limit))
	}).Stop)
}

// beforeLogin decides on a frame while a login is pending. It returns false
// for a request that may go to its handler.
func (s *session) beforeLogin(frame proxy.Frame) (proxy.Verdict, bool) {
	if !s.login.bare && len(frame.Data) >= wire.HeaderBytes {
		if key := wire.ReadHeader(frame.Data).Key; key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate {
			return closeBecause(fmt.Errorf("the client sent %s without logging in, but the listener has sasl; set its security.protocol to %s", key.Name(), s.saslProtocol())), true
		}
	}
	switch {
	case frame.Size > maxLoginBytes:
		return closeBecause(fmt.Errorf("a frame of %d bytes is too large before a login: the limit is %d", frame.Size, maxLoginBytes)), true
	case !s.login.bare:
		return proxy.Verdict{}, false
	case !frame.Whole():
		return proxy.Verdict{Action: proxy.NeedWhole}, true
	}
	token := bytes.Clone(frame.Data)
	return proxy.Verdict{Action: proxy.Answer, Job: func(ctx context.Context) ([]byte, error) {
		reply, _, err := s.takeToken(ctx, token)
		if err != nil {
			return nil, err
		}
		return wire.Seal(append(make([]byte, wire.PrefixBytes), reply...)), nil
	}}, true
}

func (s *session) saslProtocol() string {
	if s.entrance.Listener.TLS != nil {
		return "SASL_SSL"
	}
	return "SASL_PLAINTEXT"
}

func (s *session) saslHandshake(_ context.Context, req *kmsg.SASLHandshakeRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrSASLHandshakeResponse()
	resp.SupportedMechanisms = s.entrance.Listener.SASL
	refuse := func(code *kerr.Error, why error) (kmsg.Response, error) {
		resp.ErrorCode = code.Code
		return resp, why
	}
	again := s.login.mechanism != ""
	switch {
	case len(resp.SupportedMechanisms) == 0:
		return refuse(kerr.IllegalSaslState, errNoSASL)
	case s.login.tokensDue, again && req.Version == 0:
		return refuse(kerr.IllegalSaslState, errOutOfTurn)
	case again && req.Mechanism != s.login.mechanism:
		return refuse(kerr.UnsupportedSaslMechanism, fmt.Errorf("the client logged in with %s, and another mechanism takes a new connection", s.login.mechanism))
	case !slices.Contains(resp.SupportedMechanisms, req.Mechanism):
		return refuse(kerr.UnsupportedSaslMechanism, fmt.Errorf("the client asked for %.20q, but the listener's sasl is %v; change one, or the client's sasl.mechanism", req.Mechanism, resp.SupportedMechanisms))
	}
	if again {
		s.awaitLogin()
	}
	s.login.mechanism, s.login.tokensDue, s.login.bare = req.Mechanism, true, req.Version == 0
	return resp, nil
}

func (s *session) saslAuthenticate(ctx context.Context, req *kmsg.SASLAuthenticateRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	if !s.login.tokensDue {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("SaslHandshake must come first")
		return resp, errOutOfTurn
	}
	reply, lifetime, err := s.takeToken(ctx, req.SASLAuthBytes)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(loginFailed)
		return resp, err
	}
	resp.SASLAuthBytes, resp.SessionLifetimeMillis = reply, lifetime.Milliseconds()
	return resp, nil
}

// takeToken is one step of a login. The lifetime is zero unless a login that ends is complete.
func (s *session) takeToken(ctx context.Context, token []byte) (reply []byte, lifetime time.Duration, err error) {
	if s.login.exchange == nil {
		if s.login.exchange, err = s.weave.logins.Begin(s.login.mechanism); err != nil {
			return nil, 0, err
		}
	}
	reply, proven, err := s.login.exchange.Step(ctx, token)
	if proven != nil {
		lifetime, err = s.completeLogin(proven)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%s login failed: %w", s.login.mechanism, err)
	}
	return reply, lifetime, nil
}

func (s *session) completeLogin(proven *auth.Identity) (lifetime time.Duration, err error) {
	if s.identity == "" {
		err = s.admit(proven.Name)
	} else if proven.Name != s.identity {
		err = errAnotherUser
	}
	if err != nil {
		return 0, err
	}
	s.watches.set(loginDeadline, nil)
	s.watches.set(tokenExpiry, nil)
	s.login = login{mechanism: s.login.mechanism}
	if !proven.Expires.IsZero() {
		// A timer, so that no request has to look at the clock.
		lifetime = max(time.Until(proven.Expires), time.Millisecond)
		s.watches.set(tokenExpiry, time.AfterFunc(lifetime, func() { s.conn.Finish(errTokenEnded) }).Stop)
	}
	s.log().Debug("client logged in", zap.String("mechanism", s.login.mechanism))
	return lifetime, nil
}
