package router

import (
	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/auth"
)

// identify gives a new connection its view, unless it has to log in first.
func (s *session) identify() error {
	if len(s.entrance.Listener.SASL) > 0 {
		s.awaitLogin()
		return nil
	}
	identity := config.Anonymous
	if state := s.conn.TLS(); state != nil {
		if subject, ok := auth.CertIdentity(*state); ok {
			identity = subject
		}
	}
	return s.admit(identity)
}

// admit gives the session the view of an identity that has been proven.
func (s *session) admit(identity string) error {
	s.grant(func(g *grants) { g.identity, g.oauth = identity, s.weave.config.OAuth })
	v, err := s.viewIn(s.weave)
	if err != nil {
		return err
	}
	s.identity = identity
	s.takeView(v)
	return nil
}

func (s *session) takeView(v *view) {
	s.view = v
	s.reconfigureMembers(v)
	s.own, s.ownBroker = v.broker(s.entrance.Node)
	s.grant(func(g *grants) { g.isBroker = s.own != nil })
}
