package router

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// The config APIs name topics, brokers, groups and client-metrics
// subscriptions in one list. This file finds where each is kept.

// resourceName is a config resource, on either side of weaver.
type resourceName struct {
	kind kmsg.ConfigResourceType
	name string
}

// site is where a batch of resources is sent.
type site struct {
	cluster *cluster
	broker  translate.BrokerID
}

const anyBroker translate.BrokerID = -1

// storedResource is a resource as one cluster knows it.
type storedResource struct {
	site
	resourceName
}

// resource is an item of a config request.
type resource struct {
	resourceName
	verdict
	about subject
	// shown is what clients read. A write goes to the copies too.
	shown  storedResource
	copies []storedResource
}

func (r resourceName) isBroker() bool {
	return r.kind == kmsg.ConfigResourceTypeBroker || r.kind == kmsg.ConfigResourceTypeBrokerLogger
}

// isBrokerDefault reports whether this is the default for all of a cluster's
// brokers, which does not say of which cluster.
func (r resourceName) isBrokerDefault() bool {
	return r == resourceName{kmsg.ConfigResourceTypeBroker, ""}
}

func (r *resource) on(c *cluster, name string) storedResource {
	return storedResource{site{c, anyBroker}, resourceName{r.kind, name}}
}

// keepEverywhere stores the resource on every cluster of the view, and shows the one on home.
func (r *resource) keepEverywhere(v *view, home *cluster, name string) {
	r.shown = r.on(home, name)
	for _, c := range v.clusters {
		if c != home {
			r.copies = append(r.copies, r.on(c, name))
		}
	}
}

// heard is a cluster's result for one of the resource's copies, in the client's terms.
func (r *resource) heard(from storedResource, code int16, message *string) verdict {
	if r.isBroker() {
		return verdict{code, translate.Message(code, message, "", "")} // its name is a number like any other
	}
	return verdict{code, translate.Message(code, message, from.name, r.name)}
}

// sender returns anywhere unless the site is one broker.
func (s *session) sender(to site, anywhere sender) sender {
	if to.broker == anyBroker {
		return anywhere
	}
	return s.toBroker(to.broker)
}

// findResources places each resource. need is See for a read, and Alter for a write.
func (s *session) findResources(ctx context.Context, names []resourceName, need topicmap.Permission) []*resource {
	var topics []string
	for _, named := range names {
		if named.kind == kmsg.ConfigResourceTypeTopic {
			topics = append(topics, named.name)
		}
	}
	places := s.find(ctx, topics, fresh)
	if need == topicmap.Alter {
		for _, p := range s.confirm(ctx, slices.Collect(maps.Values(places)), need) {
			places[p.name] = p
		}
	}

	resources := make([]*resource, len(names))
	for i, named := range names {
		r := &resource{resourceName: named}
		switch resources[i] = r; {
		case r.kind == kmsg.ConfigResourceTypeTopic:
			r.verdict = s.placeTopicConfig(r, places[r.name].needing(need))
		case r.isBroker():
			r.verdict = s.placeBrokerConfig(r, need)
		case r.kind == kmsg.ConfigResourceTypeGroupConfig:
			r.verdict = s.placeGroupConfig(r)
		case r.kind == kmsg.ConfigResourceTypeClientMetrics:
			r.verdict = s.placeClientMetrics(r)
		default:
			r.about = subject{kind: "resource", name: r.name}
			r.verdict = s.refusal(kerr.InvalidRequest, "resource", r.name, fmt.Sprintf("weaver knows no config resource of type %d", r.kind))
		}
	}
	return resources
}

func (s *session) placeTopicConfig(r *resource, p place) verdict {
	if r.about = p.subject(); p.problem != noProblem {
		code, message := s.failure(p, kerr.RequestTimedOut.Code)
		return verdict{code, message}
	}
	r.shown = r.on(p.cluster, p.topic)
	for _, target := range p.route.Copies(p.target()) {
		if target != p.target() {
			r.copies = append(r.copies, r.on(s.view.byID[target.Cluster], target.Topic))
		}
	}
	return verdict{}
}

func (s *session) placeBrokerConfig(r *resource, need topicmap.Permission) verdict {
	r.about = subject{kind: "broker", name: r.name, rule: "operator"}
	if need != topicmap.See {
		if refusal := s.operatorOnly("broker", r.name); refusal.failed() {
			return refusal
		}
	}
	if r.isBrokerDefault() && need == topicmap.See {
		return verdict{}
	} else if r.isBrokerDefault() {
		return s.refusal(kerr.InvalidRequest, "broker", r.name, "a default for all brokers names no cluster; name each broker, or use the cluster directly")
	}
	node, err := strconv.ParseInt(r.name, 10, 32)
	c, broker := s.view.broker(translate.NodeID(node))
	if err != nil || c == nil {
		return verdict{kerr.InvalidRequest.Code, new(fmt.Sprintf("%q is not the ID of a broker", clipped(r.name)))}
	}
	if _, err := c.Address(broker); err != nil && c.Up() {
		return verdict{kerr.BrokerNotAvailable.Code, new(fmt.Sprintf("broker %d is not running", node))}
	}
	r.shown = storedResource{site{c, broker}, resourceName{r.kind, strconv.Itoa(int(broker))}}
	return verdict{}
}

// placeGroupConfig uses every cluster, as a group may have a piece on each.
// One that lacked share.auto.offset.reset would silently skip its backlog.
func (s *session) placeGroupConfig(r *resource) verdict {
	r.about = s.groupSubject(r.name, nil)
	h, ok := s.group(r.name)
	if !ok {
		return verdict{code: kerr.GroupAuthorizationFailed.Code}
	}
	r.keepEverywhere(s.view, h.cluster, h.key.ID)
	return verdict{}
}

func (s *session) placeClientMetrics(r *resource) verdict {
	r.about = subject{kind: "client_metrics", name: r.name, rule: "operator"}
	if refusal := s.operatorOnly("client_metrics", r.name); refusal.failed() {
		return refusal
	}
	if len(s.view.clusters) == 0 {
		return s.refusal(kerr.InvalidRequest, "client_metrics", r.name, noClusters)
	}
	r.keepEverywhere(s.view, s.view.clusters[0], r.name)
	return verdict{}
}

const noClusters = "the view uses no cluster; give it a rule under topics"
