package router

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

const (
	// maxBindings bounds what one connection can make weaver remember.
	maxBindings = 100_000
	// maxFetchSessions is generous: clients keep one for each connection.
	maxFetchSessions = 8
)

var errTooManyTopics = fmt.Errorf("it has named more than %d topics", maxBindings)

// scope is the hot path's translate.Scope: the topics, IDs and fetch sessions
// that one connection has been found to be allowed. A fetch session counts only
// on the connection that opened it, so every topic in a response was admitted
// here first.
type scope struct {
	session *session

	byName        map[string]*binding
	byBackendName map[string]*binding
	byID          map[translate.TopicID]*binding
	renames       bool
	bindingBytes  int

	transaction, group translate.Names // the last of each that was admitted
	fetchSessions      []int32
	failures           metrics.Codes // in the response that is going on
}

type binding struct {
	translate.Names
	allow   topicmap.Permission
	used    topicmap.Permission // what the session's grants hold of it
	changes uint64              // it is checked again when this falls behind
}

// bind admits a topic that was found on the connection's own cluster.
func (sc *scope) bind(p place) *binding {
	b := &binding{Names: translate.Names{Virtual: p.name, Backend: p.topic}, allow: p.route.Rule.Allow, changes: sc.session.changes}
	earlier := sc.byName[p.name]
	if p.id != (translate.TopicID{}) {
		earlier = sc.byID[p.id]
	}
	if earlier != nil && earlier.Names == b.Names {
		b.used = earlier.used
	} else {
		sc.chargeBinding(p)
	}
	if p.id != (translate.TopicID{}) {
		if sc.byID == nil {
			sc.byID = map[translate.TopicID]*binding{}
		}
		sc.byID[p.id] = b
		return b
	}
	if sc.byName == nil {
		sc.byName, sc.byBackendName = map[string]*binding{}, map[string]*binding{}
	}
	sc.byName[p.name], sc.byBackendName[p.topic] = b, b
	sc.renames = sc.renames || p.name != p.topic
	return b
}

func (sc *scope) isOverfull() bool { return len(sc.byName)+len(sc.byID) > maxBindings }

// isCurrent accepts an old binding for See: responses and forgotten topics may
// still name a topic that has since been deleted.
func (sc *scope) isCurrent(b *binding, need topicmap.Permission) bool {
	return b != nil && (b.changes == sc.session.changes || need == topicmap.See)
}

func (b *binding) ifAllowed(need topicmap.Permission) *translate.Names {
	if b == nil || !b.allow.Has(need) {
		return nil
	}
	return &b.Names
}

// use is ifAllowed for a request, which a reload must know of.
func (sc *scope) use(b *binding, need topicmap.Permission) *translate.Names {
	names := b.ifAllowed(need)
	if names != nil && !b.used.Has(need) {
		b.used |= need
		sc.session.grantTopic(b.Virtual, b.Backend, need)
	}
	return names
}

// forgetIDs has the next group and transactional ID admitted anew.
func (sc *scope) forgetIDs() { sc.transaction, sc.group = translate.Names{}, translate.Names{} }

func (sc *scope) ByName(name []byte, need topicmap.Permission) *translate.Names {
	b := sc.byName[string(name)]
	if !sc.isCurrent(b, need) {
		b = sc.bindIfOwn(sc.session.view.recall(string(name)))
	}
	return sc.use(b, need)
}

func (sc *scope) ByID(id translate.TopicID, need topicmap.Permission) *translate.Names {
	b := sc.byID[id]
	if !sc.isCurrent(b, need) {
		b = sc.bindIfOwn(sc.session.view.recallID(sc.session.own, id))
	}
	return sc.use(b, need)
}

func (sc *scope) bindIfOwn(p place, known bool) *binding {
	if !known || p.problem != noProblem || p.cluster != sc.session.own || sc.isOverfull() {
		return nil
	}
	return sc.bind(p)
}

func (sc *scope) ByBackendName(name []byte) *translate.Names {
	return sc.byBackendName[string(name)].ifAllowed(topicmap.See)
}

func (sc *scope) Renames() bool { return sc.renames }

func (sc *scope) Transaction(id []byte) (string, bool) {
	if len(id) == 0 || string(id) != sc.transaction.Virtual {
		home, ok := sc.session.admitID(transactionHomes, string(id))
		if !ok || home.Cluster != sc.session.own.ID {
			return "", false
		}
		sc.transaction = translate.Names{Virtual: string(id), Backend: home.ID}
	}
	return sc.transaction.Backend, true
}

func (sc *scope) Group(id []byte) (string, bool) {
	if len(id) == 0 || string(id) != sc.group.Virtual {
		home, ok := sc.session.admitID(groupHomes, string(id))
		if !ok {
			return "", false
		}
		sc.group = translate.Names{Virtual: string(id), Backend: home.ID}
	}
	return sc.group.Backend, true
}

func (sc *scope) OwnsFetchSession(id int32) bool { return slices.Contains(sc.fetchSessions, id) }

func (sc *scope) FetchSessionOpened(id int32) {
	if sc.OwnsFetchSession(id) {
		return
	}
	if len(sc.fetchSessions) == maxFetchSessions {
		sc.fetchSessions = slices.Delete(sc.fetchSessions, 0, 1)
	}
	sc.fetchSessions = append(sc.fetchSessions, id)
}

func (sc *scope) Endpoint(node translate.NodeID) (string, int32, bool) {
	return sc.session.entrance.Endpoints.Endpoint(node)
}

func (sc *scope) Failed(code int16) {
	sc.failures.Add(code)
	if entry := sc.session.router.log.Check(zap.DebugLevel, "a broker reported an error"); entry != nil {
		entry.Write(zap.String("cluster", sc.session.own.Name), zap.Error(kerr.ErrorForCode(code)))
	}
}
