// Package testwall sends weaver every API that it advertises, in every version,
// naming things that the map keeps from the client. It works on any clusters:
// the caller sets them up, and checks afterwards that they are unchanged.
package testwall

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// Aim is what a sweep's requests name. Each is a well-formed request for
// partition 0 that would read or change the thing if it were let through.
type Aim struct {
	// With neither a name nor an ID, requests ask for all topics in each way that they can.
	Topic string
	// With an ID, only the requests that can carry one are sent.
	TopicID translate.TopicID

	Group       string
	Transaction string
	// OwnGroups, if set, starts the IDs of new groups for the requests that join
	// one. A member in Group would shield its offsets from later requests.
	OwnGroups string
	// OnlyReads keeps to the APIs that describe and list, which disturb no client.
	OnlyReads bool

	// Secrets are names, topic IDs, addresses and contents. A response may hold
	// one only if its request did, and then only beside an error.
	Secrets []string
	// Each, if set, is called after every exchange.
	Each func(kmsg.Request, kmsg.Response)
}

// Sweep sends the requests over connections from dial, which must be logged in
// if weaver asks for that. It fails the test if a secret comes back, or no answer.
func Sweep(t testing.TB, dial func() *testcluster.Conn, aim Aim) {
	t.Helper()
	s := &sweep{t: t, dial: dial, conn: dial(), Aim: aim}
	apis := testcluster.Do[*kmsg.ApiVersionsResponse](s.conn, 0, kmsg.NewPtrApiVersionsRequest()).ApiKeys
	last := map[int16]int{kmsg.DeleteGroups.Int16(): 1, kmsg.DeleteTopics.Int16(): 2} // they may leave the others nothing to aim at
	slices.SortStableFunc(apis, func(a, b kmsg.ApiVersionsResponseApiKey) int { return last[a.ApiKey] - last[b.ApiKey] })
	for _, api := range apis {
		key := kmsg.Key(api.ApiKey)
		if key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate {
			continue // they name nothing, and would end the login
		}
		if s.OnlyReads && !reads.MatchString(key.Name()) {
			continue
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			for _, req := range s.requests(key, version) {
				if s.TopicID == (translate.TopicID{}) || bytes.Contains(req.AppendTo(nil), s.TopicID[:]) {
					s.follow(req, s.exchange(req))
				}
			}
		}
	}
}

var reads = regexp.MustCompile(`Describe|List|OffsetFetch`)

type sweep struct {
	Aim
	t    testing.TB
	dial func() *testcluster.Conn
	conn *testcluster.Conn

	producerID    int64
	producerEpoch int16
	joins         int
}

// exchange returns nil if there was no answer.
func (s *sweep) exchange(req kmsg.Request) kmsg.Response {
	s.t.Helper()
	what := fmt.Sprintf("%s v%d", kmsg.NameForKey(req.Key()), req.GetVersion())
	resp, err := s.conn.TryReceive(s.conn.Send(req.GetVersion(), req))
	if err != nil {
		// Brokers advertise the oldest versions of Produce, and close on them.
		if req.Key() != kmsg.Produce.Int16() || req.GetVersion() >= 3 {
			s.t.Errorf("%s got no answer: %v\n%s", what, err, show(req))
		}
		s.conn = s.dial()
		return nil
	}
	sent, received := req.AppendTo(nil), resp.AppendTo(nil)
	for _, secret := range s.Secrets {
		if !bytes.Contains(received, []byte(secret)) {
			continue
		}
		if !bytes.Contains(sent, []byte(secret)) {
			s.t.Errorf("%s leaks %q\n%s\n%s", what, secret, show(req), show(resp))
		} else if Grants(resp, secret) {
			s.t.Errorf("%s answers for %q without an error\n%s\n%s", what, secret, show(req), show(resp))
		}
	}
	if s.Each != nil {
		s.Each(req, resp)
	}
	return resp
}

// follow does what a client would do next, where later answers could give more away.
func (s *sweep) follow(req kmsg.Request, resp kmsg.Response) {
	s.t.Helper()
	var epoch int32
	switch resp := resp.(type) {
	case *kmsg.InitProducerIDResponse:
		if resp.ErrorCode == 0 {
			s.producerID, s.producerEpoch = resp.ProducerID, resp.ProducerEpoch
		}
	case *kmsg.ConsumerGroupHeartbeatResponse:
		epoch = resp.MemberEpoch
	case *kmsg.ShareGroupHeartbeatResponse:
		epoch = resp.MemberEpoch
	case *kmsg.StreamsGroupHeartbeatResponse:
		epoch = resp.MemberEpoch
	}
	if epoch > 0 {
		const leave = -1
		s.exchange(heartbeat(req, epoch))
		s.exchange(heartbeat(req, leave))
	}
}
