package router

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/topic-weaver/weaver/translate"
)

// AuditLog names the logger whose lines must never be filtered or sampled, unless they have the field NoEffect.
const AuditLog = "audit"

// NoEffect marks the audit line of a write that certainly changed nothing. It is not encoded.
var NoEffect = zap.Field{Key: "no_effect", Type: zapcore.SkipType}

// rejectionErrors are returned only before a write is applied. After any other, it may have taken effect.
var rejectionErrors = []*kerr.Error{
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.PolicyViolation,
	kerr.SecurityDisabled, kerr.TopicDeletionDisabled, kerr.ThrottlingQuotaExceeded, kerr.UnsupportedVersion,
	kerr.InvalidRequest, kerr.InvalidTopicException, kerr.InvalidGroupID, kerr.InvalidConfig, kerr.InvalidPartitions,
	kerr.InvalidReplicationFactor, kerr.InvalidReplicaAssignment, kerr.StreamsInvalidTopology, kerr.OffsetOutOfRange,
	kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.TopicAlreadyExists, kerr.GroupIDNotFound,
	kerr.NonEmptyGroup, kerr.GroupSubscribedToTopic, kerr.UnknownMemberID, kerr.ElectionNotNeeded, kerr.NoReassignmentInProgress,
}

func hasNoEffect(code int16, details []zap.Field) bool {
	isRejected := slices.ContainsFunc(rejectionErrors, func(err *kerr.Error) bool { return err.Code == code })
	return isRejected || slices.ContainsFunc(details, flag("validate_only", true).Equals)
}

// subject is what an admin write is about. Only kind is always set.
type subject struct {
	kind    string // topic, group, broker, acl and so on
	name    string // as the client knows it
	cluster *cluster
	backend string // its name there
	rule    string // the part of the config that decided
	// isUnresolved marks a topic for which neither a cluster nor the catalog can have been written.
	isUnresolved bool
}

// subject names a topic, by its ID if it has no name that the client may know.
func (p place) subject() subject {
	about := subject{kind: "topic", name: p.name, cluster: p.cluster, backend: p.topic}
	about.isUnresolved = p.cluster == nil && (p.route.Rule == nil || !p.route.Rule.Catalog)
	if p.name == "" && p.id != (translate.TopicID{}) {
		about.name = translate.FormatTopicID(p.id)
	}
	if p.route.Rule != nil {
		about.rule = p.route.Rule.String()
	}
	return about
}

// groupSubject names a group, admitted or not. c is nil unless the write went to that cluster.
func (s *session) groupSubject(name string, c *cluster) subject {
	about := subject{kind: "group", name: name, cluster: c}
	if h, ok := s.view.Group(name); ok {
		about.backend, about.rule = h.ID, s.view.GroupRule(name).String()
	}
	return about
}

// audit logs one item of an admin write and its error code, whether a cluster
// or weaver gave it. Details must hold no config values, which may be secret.
func (s *session) audit(req kmsg.Request, about subject, code int16, details ...zap.Field) {
	fields := []zap.Field{
		zap.String("view", s.view.name),
		zap.String("client_id", clipped(*cmp.Or(s.clientID, new("")))),
		zap.String("api", kmsg.NameForKey(req.Key())),
		zap.String("kind", about.kind),
		zap.String("name", clipped(about.name)),
	}
	if about.cluster != nil {
		fields = append(fields, zap.String("cluster", about.cluster.Name))
		if about.backend != "" {
			fields = append(fields, zap.String("backend_name", clipped(about.backend)))
		}
	}
	if about.rule != "" {
		fields = append(fields, zap.String("rule", about.rule))
	}
	fields = append(fields, zap.String("outcome", outcomeOf(code)))
	if about.isUnresolved && code != 0 || hasNoEffect(code, details) {
		fields = append(fields, NoEffect)
	}
	s.log().Named(AuditLog).Info("admin write", append(fields, details...)...)
}

func outcomeOf(code int16) string {
	if failure, ok := errors.AsType[*kerr.Error](kerr.ErrorForCode(code)); ok {
		return failure.Message
	}
	return "ok"
}

// clipped keeps a client's text from filling the log.
func clipped(text string) string {
	const longest = 300
	return text[:min(len(text), longest)]
}

// flag is a field that is left out unless it is set.
func flag(name string, set bool) zap.Field {
	if !set {
		return zap.Skip()
	}
	return zap.Bool(name, true)
}
