package router

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/topicmap"
)

// grants are what a connection was allowed and may go on using without asking
// again: a fetch session names no topics, and a poll or a join may wait for
// minutes. A reload reads them from its own goroutine, and closes a connection
// that would lose one. All else is checked at each request.
type grants struct {
	mu       sync.Mutex
	identity string
	oauth    *config.OAuth   // that vouched for it
	isBroker bool            // its port stands for a broker of its view
	upstream *backend.Access // nil until it dials
	topics   []topicGrant
	homes    [2]homeGrant // the last group and transactional ID
}

type topicGrant struct {
	name   string
	target topicmap.Target
	need   topicmap.Permission
}

type homeGrant struct {
	kind *homeKind
	name string
	home topicmap.Home
}

// grant records something. If a reload has gone by, it is judged at once.
func (s *session) grant(record func(*grants)) {
	s.grants.mu.Lock()
	record(&s.grants)
	s.grants.mu.Unlock()
	if s.router.weave.Load() != s.weave {
		s.closeIfRevoked()
	}
}

func (s *session) grantTopic(name, topic string, need topicmap.Permission) {
	s.grant(func(g *grants) {
		g.topics = append(g.topics, topicGrant{name, s.own.target(topic), need})
	})
}

// admitID looks up a group or a transactional ID, and records it if the view admits it.
func (s *session) admitID(kind *homeKind, name string) (topicmap.Home, bool) {
	home, ok := kind.home(s.view.View, name)
	if ok {
		s.grant(func(g *grants) { g.homes[slices.Index(homeKinds, kind)] = homeGrant{kind, name, home} })
	}
	return home, ok
}

func (s *session) closeIfRevoked() bool {
	_, err := s.viewIn(s.router.weave.Load())
	if err == nil {
		return false
	}
	if timeout := s.grants.getRevocationTimeout(); timeout > 0 {
		s.conn.FinishWithin(revoked(err), timeout)
	} else {
		s.conn.Close(revoked(err))
	}
	return true
}

// getRevocationTimeout returns how long the requests in flight on a revoked connection may take. A
// write needs its response, or its retry is denied and the client takes a stored record for rejected.
// A long poll must not deliver records that arrive after the reload.
func (g *grants) getRevocationTimeout() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	var used topicmap.Permission
	for _, granted := range g.topics {
		used |= granted.need
	}
	switch reads, writes := used.Has(topicmap.Read), used.Has(topicmap.Write); {
	case writes && !reads:
		return 30 * time.Second // the default request.timeout.ms
	case reads && !writes:
		return 0
	}
	return 3 * time.Second
}

func revoked(why error) error { return fmt.Errorf("the config was reloaded: %w", why) }

// catchUp moves the session to the weave in force. It runs between jobs.
func (s *session) catchUp(changes uint64) error {
	s.changes = changes
	w := s.router.weave.Load()
	if w == s.weave {
		return s.checkCatalogued()
	}
	v, err := s.viewIn(w)
	if err != nil {
		return revoked(err)
	}
	if s.weave = w; v == nil {
		return nil
	}
	if s.own == nil {
		s.hot = nil
	} else if s.hot != nil {
		s.hot.scope.forgetIDs()
	}
	s.takeView(v)
	return nil
}

// viewIn returns the session's view in a weave, nil before its login, or else the grant that it lacks there.
func (s *session) viewIn(w *weave) (*view, error) {
	g := &s.grants
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.identity == "" {
		return nil, nil
	}
	if len(s.entrance.Listener.SASL) > 0 && !w.logins.Knows(g.identity) ||
		strings.HasPrefix(g.identity, config.OAuthPrefix) && !reflect.DeepEqual(g.oauth, w.config.OAuth) {
		return nil, fmt.Errorf("the login of %q no longer holds", g.identity)
	}
	v, err := w.viewFor(g.identity)
	if err != nil {
		return nil, err
	}
	switch own, _ := v.broker(s.entrance.Node); {
	case g.isBroker && own == nil:
		return nil, errors.New("the view no longer has this broker's cluster")
	case g.upstream != nil && g.upstream != own.access:
		return nil, fmt.Errorf("weaver now reaches cluster %s with other settings", own.Name)
	}
	for _, granted := range g.topics {
		if !v.meaningOf(granted.name).allows(granted) {
			return nil, fmt.Errorf("the view no longer allows %s on topic %q as it was", granted.need, granted.name)
		}
	}
	for _, granted := range g.homes {
		if granted.kind == nil {
			continue
		}
		if home, _ := granted.kind.home(v.View, granted.name); home != granted.home {
			return nil, fmt.Errorf("%s %.300q is no longer admitted where it was", granted.kind.name, granted.name)
		}
	}
	return v, nil
}

// allows holds for a topic that has been deleted, as no reload did that.
func (m meaning) allows(granted topicGrant) bool {
	return slices.Contains(m.route.Targets, granted.target) && m.route.Rule.Allow.Has(granted.need) && !m.collides &&
		(len(m.logs) == 0 || slices.Contains(m.logs, granted.target))
}
