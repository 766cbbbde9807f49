package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
)

// ACLs bind the clusters' own principals, not weaver's users. Only those on
// one literal name pass, as a prefix or a wildcard can reach what the map
// hides. This file finds the clusters that keep a name's ACLs.

// aclName is the resource that an ACL is on, on either side of weaver.
type aclName struct {
	kind kmsg.ACLResourceType
	name string
}

// storedACLName is an aclName as one cluster knows it.
type storedACLName struct {
	cluster *cluster
	aclName
}

// aclResource is where a name's ACLs are kept, or why it has none.
type aclResource struct {
	stored []storedACLName
	rule   string // the topic's, for the audit log
	verdict
}

// findACLResources places each name. It logs nothing, as it also serves to filter a listing.
func (s *session) findACLResources(ctx context.Context, names []aclName) map[aclName]aclResource {
	var topics []string
	for _, named := range names {
		if named.kind == kmsg.ACLResourceTypeTopic {
			topics = append(topics, named.name)
		}
	}
	routes := s.routes(ctx, topics)
	sv := s.survey(ctx, s.view.about(slices.DeleteFunc(slices.Clone(routes), func(r topicmap.Route) bool { return len(r.Targets) < 2 })))

	resources := map[aclName]aclResource{}
	for _, route := range routes {
		resources[aclName{kmsg.ACLResourceTypeTopic, route.Name}] = sv.topicACLs(route)
	}
	for _, named := range names {
		if _, done := resources[named]; !done {
			resources[named] = s.otherACLs(named)
		}
	}
	return resources
}

// topicACLs uses every cluster on which the name is, or may later be, a topic.
func (sv survey) topicACLs(route topicmap.Route) aclResource {
	r := aclResource{rule: route.Rule.String()}
	targets := route.Targets
	switch len(targets) {
	case 0:
		r.code = kerr.UnknownTopicOrPartition.Code
	case 1:
		targets = route.Copies(targets[0])
	default:
		p := sv.locate(route)
		if p.problem == collision {
			r.code = kerr.InvalidTopicException.Code
		} else if p.problem == unreachable || slices.ContainsFunc(targets, func(t topicmap.Target) bool { return sv.isSilent(t.Cluster) }) {
			r.code = kerr.RequestTimedOut.Code
		}
		// Under collisions: first, the other topics of this name are hidden.
		targets = slices.DeleteFunc(slices.Clone(targets), func(t topicmap.Target) bool {
			return r.failed() || sv.presence(t) == topicmap.Present && t != p.target()
		})
	}
	for _, t := range targets {
		r.stored = append(r.stored, storedACLName{sv.view.byID[t.Cluster], aclName{kmsg.ACLResourceTypeTopic, t.Topic}})
	}
	return r
}

func (s *session) otherACLs(named aclName) aclResource {
	var r aclResource
	store := func(name string, clusters ...*cluster) {
		for _, c := range clusters {
			r.stored = append(r.stored, storedACLName{c, aclName{named.kind, name}})
		}
	}
	refuse := func(code *kerr.Error, why string) {
		if len(r.stored) == 0 {
			r.verdict = verdict{code.Code, &why}
		}
	}
	switch named.kind {
	case kmsg.ACLResourceTypeTopic:
		r.code = kerr.TopicAuthorizationFailed.Code
	case kmsg.ACLResourceTypeGroup:
		if home, ok := s.view.Group(named.name); ok {
			store(home.ID, s.view.clusters...) // its offsets live with their topics
		}
		refuse(kerr.GroupAuthorizationFailed, "no rule matches it; add one under groups")
	case kmsg.ACLResourceTypeTransactionalId:
		if home, ok := s.view.Transaction(named.name); ok {
			store(home.ID, s.view.byID[home.Cluster])
		}
		refuse(kerr.TransactionalIDAuthorizationFailed, "no rule matches it; add one under transactions")
	case kmsg.ACLResourceTypeCluster:
		store(named.name, s.view.clusters...)
		refuse(kerr.InvalidRequest, noClusters)
	default:
		refuse(kerr.PolicyViolation, "weaver handles only ACLs on a topic, a group, a transactional ID or the cluster; use the cluster directly")
	}
	return r
}

// aclNameOf returns the name that clients might have for a cluster's resource.
func (v *view) aclNameOf(stored storedACLName) (named aclName, ok bool) {
	named = stored.aclName
	switch stored.kind {
	case kmsg.ACLResourceTypeTopic:
		// A copy under create: every has its name from another cluster.
		for _, c := range slices.Concat([]*cluster{stored.cluster}, v.clusters) {
			if named.name, ok = v.Name(c.target(stored.name)); ok {
				break
			}
		}
	case kmsg.ACLResourceTypeGroup:
		named.name, ok = v.GroupName(stored.name)
	case kmsg.ACLResourceTypeTransactionalId:
		named.name, ok = v.TransactionName(stored.name)
	case kmsg.ACLResourceTypeCluster:
		ok = true
	}
	return named, ok && stored.name != everyName && named.name != everyName
}

// everyName is the literal name that Kafka takes as a wildcard.
const everyName = "*"
