package router

import (
	"fmt"
	"slices"
	"strings"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// maxNamed is how many names a refusal spells out.
const maxNamed = 5

// meaning is what a name stands for in one view, by what is known.
type meaning struct {
	view  *view
	route topicmap.Route
	// logs are the topics that it may lead to: none, one, or several if clusters are silent.
	logs     []topicmap.Target
	collides bool
	// preferred is set if collisions: first prefers a copy to the name's pin.
	preferred []topicmap.Target
}

func (v *view) meaningOf(name string) meaning {
	m := meaning{view: v}
	m.route, _ = v.Route(name)
	switch target, outcome := m.locate(); outcome {
	case topicmap.Found:
		m.logs = []topicmap.Target{target}
	case topicmap.Undecided:
		m.logs = slices.DeleteFunc(slices.Clone(m.route.Targets), func(t topicmap.Target) bool {
			presence := survey{view: v}.presence(t)
			return presence == topicmap.Absent || presence == topicmap.Denied
		})
	case topicmap.Collision:
		m.collides = true
		if m.route.Rule.Collisions == topicmap.CollisionsFirst {
			m.preferred = []topicmap.Target{target}
		}
	case topicmap.Missing:
	}
	return m
}

// locate supposes, of the topics that are unknown, that just the given ones exist, if any are given.
func (m meaning) locate(supposed ...topicmap.Target) (topicmap.Target, topicmap.Outcome) {
	return m.view.selectTarget(m.route, func(t topicmap.Target) topicmap.Presence {
		switch presence := (survey{view: m.view}).presence(t); {
		case presence != topicmap.Unknown || supposed == nil:
			return presence
		case slices.Contains(supposed, t):
			return topicmap.Present
		}
		return topicmap.Absent
	})
}

func (m meaning) describe(targets []topicmap.Target) string {
	if m.collides {
		return "a collision"
	}
	places := make([]string, len(targets))
	for i, t := range targets {
		places[i] = m.view.byID[t.Cluster].Name + "/" + asPattern(t.Topic)
	}
	return strings.Join(places, " or ")
}

// isAnotherLog reports whether a client's position in was could come to count in now.
func isAnotherLog(was, now meaning) bool {
	for _, from := range was.logs {
		for _, to := range now.logs {
			before, wasFound := was.locate(from, to)
			after, nowFound := now.locate(from, to)
			if wasFound == topicmap.Found && nowFound == topicmap.Found &&
				(before != after || isReplaced(was.view.byID[before.Cluster], now.view.byID[after.Cluster], before.Topic)) {
				return true
			}
		}
	}
	// A rule that is turned to where the topic is yet to be made points elsewhere too.
	return len(was.logs) > 0 && len(now.logs) == 0 && !now.collides && now.route.Rule != nil && now.route.Rule.Name == was.route.Rule.Name &&
		slices.ContainsFunc(now.route.Targets, func(t topicmap.Target) bool { return !slices.Contains(was.route.Targets, t) })
}

// isReplaced reports whether an entry's new addresses lead to another cluster's topic of that name.
func isReplaced(was, now *cluster, topic string) bool {
	before, _ := was.access.Topics.ByName(topic)
	after, _ := now.access.Topics.ByName(topic)
	noID := translate.TopicID{}
	return was.Cluster != now.Cluster && (isAnotherKafka(was, now) || before.ID != after.ID && before.ID != noID && after.ID != noID)
}

func isAnotherKafka(was, now *cluster) bool {
	before, after := was.State().ClusterID, now.State().ClusterID
	return before != after && before != "" && after != ""
}

func (r *Reload) compareTopics(pair viewPair) {
	names := samplesOf(pair.was.Spec().Topics, pair.now.Spec().Topics, func(r topicmap.Rule) topicmap.Pattern { return r.Name })
	for _, v := range []*view{pair.was, pair.now} {
		for _, c := range v.clusters {
			for _, topic := range c.access.Topics.All() {
				if name, ok := v.Name(c.target(topic.Name)); ok {
					names = append(names, name)
				}
			}
		}
	}
	slices.Sort(names)
	var moved []string
	var withdrawn []meaning
	for _, name := range slices.Compact(names) {
		was, now := pair.was.meaningOf(name), pair.now.meaningOf(name)
		change := Change{Kind: "topic", View: pair.String(), Name: asPattern(name), From: was.describe(was.logs), To: now.describe(now.logs)}
		switch {
		case len(was.logs) > 0 && now.preferred != nil:
			change.Effect, change.To = Moves, meaning{view: now.view}.describe(now.preferred)
			moved = append(moved, fmt.Sprintf("%q from %s to %s", change.Name, change.From, change.To))
		case isAnotherLog(was, now):
			if change.Effect = Moves; len(now.logs) == 0 {
				change.To = now.describe(now.route.Targets)
			} else if change.To == change.From {
				change.To += " on another Kafka cluster"
			}
			moved = append(moved, fmt.Sprintf("%q from %s to %s", change.Name, change.From, change.To))
		case len(was.logs) == 0 && len(now.logs) == 0:
			continue
		case len(was.logs) == 0:
			change.Effect = Appears
		case len(now.logs) == 0:
			change.Effect = Vanishes
			withdrawn = append(withdrawn, was)
		case was.route.Rule.Allow != now.route.Rule.Allow:
			change.Effect, change.From, change.To = Changes, "allow "+was.route.Rule.Allow.String(), "allow "+now.route.Rule.Allow.String()
		default:
			continue
		}
		r.add(change)
	}
	r.checkWithdrawn(pair)
	r.recordWithdrawn(pair, withdrawn)
	if len(moved) > 0 {
		r.refuse("view %s would point %s, and clients would keep their position in the other log; stop its clients, hide the name with allow: [] and reload, and then repoint it",
			pair, firstOf(moved))
	}
}

func firstOf(items []string) string {
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}
