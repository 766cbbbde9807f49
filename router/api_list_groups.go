package router

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/translate"
)

// Clients ask every broker for its groups. A group with several pieces is
// listed once, by the coordinator on its home or else on the first cluster that
// has it, in the state of its liveliest piece. So filters apply only afterwards.

type listedGroup = kmsg.ListGroupsResponseGroup

// listedPieces is the groups of each cluster, by their backend IDs.
type listedPieces map[*cluster]map[string]listedGroup

func (s *session) listGroups(ctx context.Context, req *kmsg.ListGroupsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrListGroupsResponse()
	pieces := listedPieces{}
	others := slices.DeleteFunc(slices.Clone(s.view.clusters), func(c *cluster) bool { return c == s.own })
	if s.own != nil {
		own, code := s.groupsAt(ctx, s.own, s.ownBroker)
		if pieces.add(s.own, own, s.admitsGroup); len(pieces[s.own]) == 0 {
			resp.ErrorCode = code
			return resp, nil
		}
	}
	// A bootstrap address answers for all brokers. Otherwise the others only add detail.
	if code := s.listPieces(ctx, others, pieces); s.own == nil && code != 0 {
		resp.ErrorCode = code
		return resp, nil
	}
	for _, c := range s.view.clusters {
		if s.own != nil && c != s.own {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(pieces[c])) {
			name, _ := s.view.GroupName(id)
			h, _ := s.group(name)
			if g, lister := pieces.combine(id, s.homeFirst(h)); lister == c && passes(req.StatesFilter, g.GroupState) && passes(req.TypesFilter, g.GroupType) {
				g.Group = name
				resp.Groups = append(resp.Groups, g)
			}
		}
	}
	return resp, nil
}

// listPieces adds the groups of every broker of the live clusters, and returns one's error, if any.
func (s *session) listPieces(ctx context.Context, clusters []*cluster, pieces listedPieces) (code int16) {
	ctx, cancel := context.WithTimeoutCause(ctx, piecePatience, errNoAnswer)
	defer cancel()
	type listing struct {
		cluster *cluster
		broker  translate.BrokerID
		groups  []listedGroup
		code    int16
	}
	var listings []listing
	for _, c := range clusters {
		if state := c.State(); state.Err == nil {
			for _, b := range state.Brokers {
				listings = append(listings, listing{cluster: c, broker: translate.BrokerID(b.NodeID)})
			}
		}
	}
	listings = parallel.Map(listings, func(l listing) listing {
		l.groups, l.code = s.groupsAt(ctx, l.cluster, l.broker)
		return l
	})
	wanted := s.admitsGroup
	if s.own != nil {
		wanted = func(id string) bool { _, ok := pieces[s.own][id]; return ok }
	}
	for _, l := range listings {
		if pieces.add(l.cluster, l.groups, wanted); l.code != 0 {
			code = l.code
		}
	}
	return code
}

// groupsAt returns all of a broker's groups, for reading only.
func (s *session) groupsAt(ctx context.Context, c *cluster, broker translate.BrokerID) ([]listedGroup, int16) {
	resp, err := c.access.Groups(ctx, s.clientID, broker)
	if err != nil {
		return nil, s.callFailure(c, new(kmsg.ListGroupsRequest), err, kerr.CoordinatorNotAvailable.Code)
	}
	if resp.ErrorCode != 0 {
		return nil, resp.ErrorCode
	}
	return resp.Groups, 0
}

func (s *session) admitsGroup(backendID string) bool {
	_, ok := s.view.GroupName(backendID)
	return ok
}

func (pieces listedPieces) add(c *cluster, groups []listedGroup, wanted func(id string) bool) {
	if pieces[c] == nil {
		pieces[c] = map[string]listedGroup{}
	}
	for _, g := range groups {
		if wanted(g.Group) {
			pieces[c][g.Group] = g
		}
	}
}

// combine returns a group's liveliest piece, and the first cluster that has any.
// Who lists it does not depend on states, which change while a client is asking.
func (pieces listedPieces) combine(id string, order []*cluster) (best listedGroup, lister *cluster) {
	for _, c := range order {
		g, ok := pieces[c][id]
		if ok && lister == nil {
			best, lister = g, c
		} else if ok && liveliness(g.GroupState, g.ProtocolType) > liveliness(best.GroupState, best.ProtocolType) {
			best = g
		}
	}
	return best, lister
}

// liveliness ranks pieces by how well they speak for their group.
func liveliness(state, protocolType string) int {
	switch {
	case protocolType == "": // it only ever had offsets
		return 0
	case state == "Empty" || state == "Dead":
		return 1
	case state == "Stable":
		return 2
	}
	return 3 // while one piece rebalances, the group does
}

func passes(filter []string, value string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool { return strings.EqualFold(strings.TrimSpace(wanted), value) })
}
