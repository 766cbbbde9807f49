package router

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// An offset is stored on its topic's cluster. Only the home knows a classic
// group's members, so the others would take any commit, and would expire
// offsets under a live group. weaver makes up for both.

const (
	// awayRetention is how long a classic member's commit lasts on a cluster that is not its home.
	awayRetention = 365 * 24 * time.Hour
	// lastWithRetention is the newest OffsetCommit that can set a retention.
	lastWithRetention = 4
)

// commit is an OffsetCommit on its way to the clusters.
type commit struct {
	home home
	req  *kmsg.OffsetCommitRequest // with the group's backend ID
	resp *kmsg.OffsetCommitResponse
}

func (s *session) offsetCommit(ctx context.Context, req *kmsg.OffsetCommitRequest) (kmsg.Response, error) {
	defer s.enforceGroupStateLimit()
	if req.Generation >= 0 {
		return s.commitOffsets(ctx, req), nil
	}
	resp := s.commitOffsets(ctx, translate.Copy(req)) // the audit needs it in the client's terms
	s.auditCommit(ctx, req, resp)
	return resp, nil
}

func (s *session) commitOffsets(ctx context.Context, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	resp := kmsg.NewPtrOffsetCommitResponse()
	h, ok := s.group(req.Group)
	if !ok {
		return failAll(req, kerr.GroupAuthorizationFailed.Code).(*kmsg.OffsetCommitResponse)
	}
	req.Group = h.key.ID
	how := splitting{need: topicmap.Read, within: recent, retry: kerr.CoordinatorLoadInProgress.Code}
	parts := s.split(ctx, translate.TopicsOf(req), translate.TopicsOf(resp), how)
	cm := commit{h, req, resp}
	if req.Generation >= 0 {
		s.commitAsMember(ctx, cm, parts)
	} else if len(parts) > 0 {
		s.commitWithoutMember(ctx, cm, parts)
	}
	return resp
}

func (s *session) commitAsMember(ctx context.Context, cm commit, parts []*part) {
	switch isKIP848, err := s.isKIP848Commit(ctx, cm, parts); {
	case err != nil:
		failParts(cm.resp, kerr.CoordinatorLoadInProgress.Code, parts...)
	case isKIP848:
		s.commitAsKIP848Member(ctx, cm, parts)
	default:
		if code := s.commitAsClassicMember(ctx, cm, parts); code != 0 {
			return // the coordinator's own error is the right one for the member
		}
	}
	s.replaceBlockingErrors(ctx, cm)
}

// commitWithoutMember serves a reset, or a consumer that assigns its own
// partitions. As on one cluster, a group that has members takes neither.
func (s *session) commitWithoutMember(ctx context.Context, cm commit, parts []*part) {
	// A cluster that gets the whole commit checks its own piece.
	var others []*cluster
	if onHome, _ := cm.home.divide(parts); onHome == nil {
		others = append(others, cm.home.cluster)
	}
	if len(parts) > 1 {
		for _, p := range parts {
			others = append(others, p.cluster)
		}
	}
	for _, piece := range s.groupPieces(ctx, cm.home, others) {
		if piece.live {
			piece.failure = kerr.UnknownMemberID.Code
		}
		// An unavailable non-coordinator cluster fails only its own partitions.
		if piece.isUnavailable() && piece.cluster != cm.home.cluster {
			index := slices.IndexFunc(parts, func(p *part) bool { return p.cluster == piece.cluster })
			failParts(cm.resp, piece.failure, parts[index])
			parts = slices.Delete(parts, index, index+1)
		} else if piece.failure != 0 {
			failParts(cm.resp, piece.failure, parts...)
			return
		}
	}
	s.sendCommits(ctx, cm, parts, func(*part) *kmsg.OffsetCommitRequest { return cm.req })
}

// commitAsClassicMember writes to other clusters only once the home has vouched for the member.
// It returns the error code if that check fails, or 0.
func (s *session) commitAsClassicMember(ctx context.Context, cm commit, parts []*part) int16 {
	onHome, away := cm.home.divide(parts)
	proved := false
	if onHome != nil {
		sent := s.sendCommits(ctx, cm, []*part{onHome}, func(*part) *kmsg.OffsetCommitRequest { return cm.req })
		proved = slices.ContainsFunc(sent[0], func(code *int16) bool { return *code == 0 })
	}
	if len(away) == 0 {
		return 0
	}
	if !proved {
		if code := s.proveClassicMember(ctx, cm.home, cm.req.MemberID, cm.req.InstanceID, cm.req.Generation); code != 0 {
			failParts(cm.resp, code, away...)
			return code
		}
	}
	s.commitAway(ctx, cm, away)
	return 0
}

// proveClassicMember returns 0 if the home has this member in this generation, or else the error for the client.
func (s *session) proveClassicMember(ctx context.Context, h home, member string, instance *string, generation int32) int16 {
	// A coordinator that is still loading accepts any heartbeat, but no fetch.
	// The order matters, as it may finish loading between the two.
	if _, code := s.fetchPiece(ctx, h, h.cluster, offsetQuery{topics: []offsetsAsked{}}); code != 0 {
		return code
	}
	resp, code := s.askAtHome(ctx, h, &kmsg.HeartbeatRequest{Version: 4, Group: h.key.ID, Generation: generation, MemberID: member, InstanceID: instance})
	// A member commits what it gives up while the group rebalances.
	if resp != nil && translate.ErrorCode(resp) != kerr.RebalanceInProgress.Code {
		return translate.ErrorCode(resp)
	}
	return code
}

// commitAway writes a proven member's offsets to clusters that do not know it.
func (s *session) commitAway(ctx context.Context, cm commit, away []*part) {
	lasting := lastingCommit(cm.home)
	if cm.req.RetentionTimeMillis >= 0 {
		lasting.RetentionTimeMillis = cm.req.RetentionTimeMillis
	}
	for i, codes := range s.sendCommits(ctx, cm, away, func(*part) *kmsg.OffsetCommitRequest { return lasting }) {
		live := false
		for _, code := range codes {
			// Clients would answer either error by rejoining, without end.
			if *code == kerr.UnknownMemberID.Code || *code == kerr.GroupIDNotFound.Code {
				*code, live = kerr.GroupAuthorizationFailed.Code, true
			}
		}
		if live {
			s.refused("group", cm.home.name, cm.home.liveElsewhere(away[i].cluster))
		}
	}
}

// lastingCommit starts a commit by no member, whose offsets outlast the cluster's own retention.
func lastingCommit(h home) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: lastWithRetention, Group: h.key.ID, Generation: -1, RetentionTimeMillis: awayRetention.Milliseconds()}
}

// sendCommits sends each part under the request that as gives it, and adds the
// answers to the commit's response. It returns each part's error codes there.
func (s *session) sendCommits(ctx context.Context, cm commit, parts []*part, as func(*part) *kmsg.OffsetCommitRequest) [][]*int16 {
	outcomes := inParallel(parts, func(p *part) (kmsg.Response, error) { return p.send(ctx, as(p), s.toOffsets(cm.home, p.cluster)) })
	codes := make([][]*int16, len(parts))
	for i, p := range parts {
		answer, err := outcomes[i].value, outcomes[i].err
		if err != nil {
			answer = failParts(cm.req.ResponseKind(), s.homeFailure(p.cluster, cm.req, err), p)
		}
		for _, topic := range answer.(*kmsg.OffsetCommitResponse).Topics {
			for j := range topic.Partitions {
				code := &topic.Partitions[j].ErrorCode
				if p.cluster != cm.home.cluster {
					*code = asPieceError(*code)
				}
				codes[i] = append(codes[i], code)
			}
		}
		merge(cm.resp, answer)
	}
	return codes
}

// divide picks out the part that is on the home, if any.
func (h home) divide(parts []*part) (onHome *part, away []*part) {
	for _, p := range parts {
		if p.cluster == h.cluster {
			onHome = p
		} else {
			away = append(away, p)
		}
	}
	return onHome, away
}
