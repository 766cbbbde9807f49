package router

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Plan is what clients would see change if one config followed another.
type Plan struct {
	Changes []Change `json:"changes"`
	// Refusals are the reasons why a reload cannot do it, each with its fix.
	Refusals []string `json:"refusals"`
	// Silent names the clusters that did not list their topics. What was last
	// known of those stands in, or else the rules' patterns.
	Silent []string `json:"silent_clusters"`
}

// Change is one difference. Its name may be a pattern.
type Change struct {
	Effect Effect `json:"effect"`
	Kind   string `json:"kind"` // topic, group, transaction, user, cluster or setting
	View   string `json:"view,omitempty"`
	Name   string `json:"name"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
}

// Effect is what becomes of a name.
type Effect string

// The effects.
const (
	Appears  Effect = "appears"
	Vanishes Effect = "vanishes"
	Moves    Effect = "moves"
	Changes  Effect = "changes"
)

// Count is the number of changes that have an effect.
func (p *Plan) Count(effect Effect) (n int) {
	for _, c := range p.Changes {
		if c.Effect == effect {
			n++
		}
	}
	return n
}

func (p *Plan) add(c Change) { p.Changes = append(p.Changes, c) }

func (p *Plan) refuse(format string, args ...any) {
	if why := fmt.Sprintf(format, args...); !slices.Contains(p.Refusals, why) {
		p.Refusals = append(p.Refusals, why)
	}
}

// viewPair is the views that some identity has before and after. One may be noView.
type viewPair struct{ was, now *view }

func (p viewPair) String() string {
	if p.was != noView && p.now != noView && p.was.name != p.now.name {
		return p.was.name + " to " + p.now.name
	}
	return cmp.Or(p.was.name, p.now.name)
}

// compare is the one comparison of two configs, behind both a reload and weaver plan.
func (r *Reload) compare(ctx context.Context) {
	r.Plan = Plan{Changes: []Change{}, Refusals: []string{}, Silent: []string{}}
	r.checkSettings()
	r.compareClusters()
	r.listTopics(ctx)
	busy := activity{}
	for _, pair := range r.compareUsers() {
		r.compareViews(pair)
		r.compareTopics(pair)
		for _, kind := range homeKinds {
			r.compareHomes(ctx, pair, kind, busy)
		}
	}
}

// listTopics brings what is known of all topics up to date.
func (r *Reload) listTopics(ctx context.Context) {
	all := r.old.accesses()
	maps.Copy(all, r.next.accesses())
	accesses := slices.Collect(maps.Keys(all))
	failed := map[*backend.Access]error{}
	for i, listed := range inParallel(accesses, func(a *backend.Access) (*translate.Metadata, error) { return a.List(ctx) }) {
		if listed.err != nil {
			r.Silent, failed[accesses[i]] = append(r.Silent, accesses[i].Cluster.Name), listed.err
		}
	}
	r.checkLogins(failed)
	slices.Sort(r.Silent)
	r.Silent = slices.Compact(r.Silent)
}

// checkLogins refuses new credentials of a view that a live cluster does not take.
func (r *Reload) checkLogins(failed map[*backend.Access]error) {
	inForce := r.old.accesses()
	for _, spec := range r.next.config.Views {
		for _, c := range r.next.views[spec.Name].clusters {
			if err := failed[c.access]; err != nil && c.Up() && c.access != c.Default && !inForce[c.access] {
				r.refuse("view %s cannot reach cluster %s with its new credentials: %v", spec.Name, c.Name, err)
			}
		}
	}
}

// compareUsers returns the pairs of views to compare. They go by identity, not
// by name: to a user who changes view, a topic moves if the two views differ.
func (r *Reload) compareUsers() (pairs []viewPair) {
	for _, identity := range topicmap.Samples(r.old.identities(), r.next.identities()) {
		name := string(identity)
		pair := viewPair{r.old.viewOpenTo(name), r.next.viewOpenTo(name)}
		change := Change{Kind: "user", Name: name, From: pair.was.name, To: pair.now.name}
		switch {
		case pair.was == pair.now:
			continue
		case pair.was == noView:
			change.Effect = Appears
		case pair.now == noView:
			change.Effect = Vanishes
		case pair.was.name != pair.now.name || !reflect.DeepEqual(r.old.config.Users[name], r.next.config.Users[name]):
			change.Effect = Changes
		}
		if change.Effect != "" {
			r.add(change)
		}
		// A user who comes or goes changes nothing in a view that stays.
		if pair.was == noView && r.old.views[pair.now.name] != nil || pair.now == noView && r.next.views[pair.was.name] != nil {
			continue
		}
		if !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func (w *weave) identities() []topicmap.Pattern {
	identities := []topicmap.Pattern{config.Anonymous, config.CertPrefix + "*", config.OAuthPrefix + "*"}
	for name := range w.config.Users {
		identities = append(identities, topicmap.Pattern(name))
	}
	for _, v := range w.config.Views {
		identities = append(identities, v.Users...)
	}
	return identities
}

// viewOpenTo gives noView to an identity that nobody can prove.
func (w *weave) viewOpenTo(identity string) *view {
	provable := slices.ContainsFunc(w.config.Listeners, func(l config.Listener) bool {
		switch {
		case len(l.SASL) > 0:
			return w.logins.Knows(identity)
		case l.IsAnonymous():
			return identity == config.Anonymous
		}
		return strings.HasPrefix(identity, config.CertPrefix)
	})
	if v, err := w.viewFor(identity); err == nil && provable {
		return v
	}
	return noView
}

func (r *Reload) compareViews(pair viewPair) {
	if pair.was == noView || pair.now == noView {
		return
	}
	if was, now := pair.was.Operator(), pair.now.Operator(); was != now {
		r.add(Change{Effect: Changes, Kind: "setting", View: pair.String(), Name: "operator", From: fmt.Sprint(was), To: fmt.Sprint(now)})
	}
	if !reflect.DeepEqual(pair.was.credentials, pair.now.credentials) {
		r.add(Change{Effect: Changes, Kind: "setting", View: pair.String(), Name: "credentials"})
	}
}

// samplesOf returns names that stand for all that either list of rules matches.
func samplesOf[Rule any](was, now []Rule, name func(Rule) topicmap.Pattern) (names []string) {
	patterns := func(rules []Rule) (all []topicmap.Pattern) {
		for _, rule := range rules {
			all = append(all, name(rule))
		}
		return all
	}
	for _, sample := range topicmap.Samples(patterns(was), patterns(now)) {
		names = append(names, sample.Fill(anyText))
	}
	return names
}

// anyText takes the place of a pattern's *. It is legal in a name, and in no real one.
const anyText = "0.any-text.0"

func asPattern(sample string) string { return strings.ReplaceAll(sample, anyText, "*") }
