package router

// A name keeps its log. Under a rule with several clusters, the first
// resolution of a name pins its cluster and topic ID. The pin holds until that
// cluster reports the topic as deleted, or the rule no longer leads there.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// getPin returns the route's pin, unless its topic has been deleted and recreated.
func (v *view) getPin(route topicmap.Route) (pin, bool) {
	pinned, ok := v.pins.get(route)
	if !ok {
		return pin{}, false
	}
	id, noID := v.getTopicID(pinned.Target), translate.TopicID{}
	return pinned, id == pinned.id || id == noID || pinned.id == noID
}

// getTopicID returns the backend ID that is cached for target, or zero.
func (v *view) getTopicID(target topicmap.Target) translate.TopicID {
	cached, _ := v.byID[target.Cluster].access.Topics.ByName(target.Topic)
	return cached.ID
}

// selectTarget chooses among a route's targets, and changes no pin.
func (v *view) selectTarget(route topicmap.Route, getPresence func(topicmap.Target) topicmap.Presence) (topicmap.Target, topicmap.Outcome) {
	if pinned, ok := v.getPin(route); ok {
		return route.LocatePinned(pinned.Pin, getPresence)
	}
	return route.Locate(getPresence)
}

// selectAndPinTarget is selectTarget, and pins the target that it finds.
func (sv survey) selectAndPinTarget(route topicmap.Route) (topicmap.Target, topicmap.Outcome) {
	v := sv.view
	if len(route.Targets) < 2 {
		return route.Locate(sv.presence)
	}
	for {
		previous, _ := v.pins.getByName(route.Name)
		target, outcome := v.selectTarget(route, sv.presence)
		if outcome != topicmap.Found {
			return target, outcome
		}
		next, isPinned := v.getPin(route)
		if !isPinned {
			next = pin{Pin: topicmap.Pin{Target: target}}
		}
		if id := v.getTopicID(target); id != (translate.TopicID{}) {
			next.id = id
		}
		next.Exclusive = next.Exclusive || sv.isOnlyCopy(route, target)
		next.deletedAt = time.Time{}
		// A concurrent request may have pinned another target.
		if next.Target == target && (next == previous || v.pins.compareAndSwap(route.Name, previous, next)) {
			return target, outcome
		}
	}
}

// isOnlyCopy reports whether every other candidate cluster is reachable, and has recently reported that it lacks the topic.
func (sv survey) isOnlyCopy(route topicmap.Route, target topicmap.Target) bool {
	return !slices.ContainsFunc(route.Targets, func(other topicmap.Target) bool {
		c := sv.view.byID[other.Cluster]
		presence, seen := c.access.Topics.Presence(other.Topic)
		isCurrent := c.Up() && !sv.isSilent(c.ID) && time.Since(seen) < time.Duration(recent)
		return other != target && (presence == topicmap.Present || !isCurrent)
	})
}

// reconcilePins compares the pins with the backend topics that exist. It
// reports stray copies, and removes each pin whose topic has been deleted
// while another cluster has a topic of that name.
func (v *view) reconcilePins(ctx context.Context, existing []topicmap.Target, clientID *string, log *zap.Logger) {
	deleted := map[*cluster]map[string]pin{}
	for _, target := range existing {
		name, _ := v.Name(target)
		if pinned, ok := v.pins.getByName(name); !ok || pinned.Target == target {
			continue
		}
		route, _ := v.Route(name)
		pinned, ok := v.getPin(route)
		if !ok {
			continue
		}
		c := v.byID[pinned.Cluster]
		if presence, _ := c.access.Topics.Presence(pinned.Topic); presence != topicmap.Absent {
			v.logNewStrayCopies(route, log)
			continue
		}
		if deleted[c] == nil {
			deleted[c] = map[string]pin{}
		}
		deleted[c][name] = pinned
	}
	if len(deleted) > 0 {
		parallel.Map(v.clusters, func(c *cluster) error { return v.unpinDeleted(ctx, c, deleted[c], clientID) })
	}
}

// unpinDeleted removes the pins whose topics c confirms to be deleted. A
// listing also omits denied topics, and a broker may lag its controller.
func (v *view) unpinDeleted(ctx context.Context, c *cluster, pins map[string]pin, clientID *string) error {
	var topics []string
	for _, pinned := range pins {
		topics = append(topics, pinned.Topic)
	}
	if len(topics) == 0 {
		return nil
	}
	if _, err := c.access.Metadata(ctx, clientID, backend.NewNamedMetadataRequest(topics)); err != nil {
		return err
	}
	atController := c.access.QueryController(ctx, clientID, topics)
	for name, pinned := range pins {
		// The brokers decide only if the ACLs keep weaver from querying the controller.
		isConfirmed := atController[pinned.Topic] == topicmap.Absent || atController[pinned.Topic] == topicmap.Denied
		if presence, _ := c.access.Topics.Presence(pinned.Topic); presence == topicmap.Absent && isConfirmed {
			v.pins.compareAndSwap(name, pinned, pin{})
		}
	}
	return nil
}

// StrayCopy is a topic that appeared on a second cluster while its name was in use.
type StrayCopy struct {
	View   string `json:"view"`
	Name   string `json:"name"`
	Pinned Copy   `json:"pinned"` // what clients of this instance use
	Stray  Copy   `json:"stray"`
	Why    string `json:"why"` // with the fix
}

// StrayCopies returns the stray copies that existed when their clusters last responded.
func (r *Router) StrayCopies() []StrayCopy {
	w, strays := r.weave.Load(), []StrayCopy{}
	for _, spec := range w.config.Views {
		v := w.views[spec.Name]
		for _, name := range v.pins.getNamesWithStrays() {
			route, _ := v.Route(name)
			pinned, copies := v.findStrayCopies(route)
			for _, stray := range copies {
				strays = append(strays, v.describeStrayCopy(route, pinned, stray))
			}
		}
	}
	return strays
}

// findStrayCopies returns no copies under collisions: first, where they are expected.
func (v *view) findStrayCopies(route topicmap.Route) (pinned topicmap.Target, copies []topicmap.Target) {
	getPresence := survey{view: v}.presence
	pinned, outcome := v.selectTarget(route, getPresence)
	if outcome != topicmap.Found || route.Rule.Collisions == topicmap.CollisionsFirst {
		return pinned, nil
	}
	return pinned, slices.DeleteFunc(slices.Clone(route.Targets), func(t topicmap.Target) bool {
		return t == pinned || getPresence(t) != topicmap.Present
	})
}

func (v *view) hasStrayCopy(route topicmap.Route) bool {
	_, copies := v.findStrayCopies(route)
	return len(copies) > 0
}

func (v *view) logNewStrayCopies(route topicmap.Route, log *zap.Logger) {
	pinned, copies := v.findStrayCopies(route)
	for _, target := range v.pins.setStrays(route.Name, copies) {
		stray := v.describeStrayCopy(route, pinned, target)
		log.Warn("a topic has a stray copy", zap.String("view", v.name), zap.String("topic", stray.Name),
			zap.String("cluster", stray.Stray.Cluster), zap.String("why", stray.Why))
	}
}

func (v *view) describeStrayCopy(route topicmap.Route, pinned, stray topicmap.Target) StrayCopy {
	copies := v.copies(pinned, stray)
	return StrayCopy{
		View: v.name, Name: route.Name, Pinned: copies[0], Stray: copies[1],
		Why: fmt.Sprintf("this instance keeps the name on %s, but an instance that has not resolved it yet rejects it; delete topic %q directly on %s, or %s",
			copies[0].Cluster, stray.Topic, copies[1].Cluster, suggestExactRule(route, copies[0].Cluster)),
	}
}

// explainCollision names the rule that settles a collision, with the pinned cluster if there is one.
func (v *view) explainCollision(route topicmap.Route) string {
	cluster := "..."
	if pinned, ok := v.getPin(route); ok {
		cluster = v.byID[pinned.Cluster].Name
	}
	return fmt.Sprintf("it exists on several of %s; %s", route.Rule.ClusterNames(), suggestExactRule(route, cluster))
}

// suggestExactRule leaves out the backend name, as the text may reach a client.
func suggestExactRule(route topicmap.Route, cluster string) string {
	var more string
	if route.Targets[0].Topic != route.Name {
		more += ", topic: ..."
	}
	if route.Rule.Allow != topicmap.All {
		more += fmt.Sprintf(", allow: [%s]", route.Rule.Allow)
	}
	return fmt.Sprintf("add a rule that picks one, {name: %q, cluster: %s%s}, before %s", route.Name, cluster, more, route.Rule)
}
