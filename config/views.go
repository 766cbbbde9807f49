package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/topic-weaver/weaver/topicmap"
)

// The forms of an identity, besides the plain name of one of the users.
const (
	Anonymous   = "anonymous"
	CertPrefix  = "cert:"
	OAuthPrefix = "oauth:"
)

// DefaultView names the one view of a file without views.
const DefaultView = "default"

// ViewFor returns the one view that admits an identity.
func (c *Config) ViewFor(identity string) (*View, error) {
	var found *View
	for i := range c.Views {
		view := &c.Views[i]
		if !slices.ContainsFunc(view.Users, func(p topicmap.Pattern) bool { return admits(p, identity) }) {
			continue
		}
		if found != nil {
			return nil, inTwoViews(identity, found.Name, view.Name)
		}
		found = view
	}
	if found == nil {
		return nil, fmt.Errorf("%q is in no view; add it to the users of one", identity)
	}
	return found, nil
}

// UserLike returns the user that a name is most likely a slip for, or "".
func (c *Config) UserLike(name string) string {
	return closest(name, append(slices.Sorted(maps.Keys(c.Users)), Anonymous))
}

func inTwoViews(identity, a, b string) error {
	return fmt.Errorf("%q is in two views, %s and %s; narrow the users of one", identity, a, b)
}

// admits keeps a pattern to its own kind of identity, so that "a*" does not let
// anonymous clients in, nor "*-prod" a certificate. A lone * is everyone.
func admits(p topicmap.Pattern, identity string) bool {
	_, ok := p.Match(identity)
	return ok && (p == "*" || kindOf(string(p)) == kindOf(identity))
}

func kindOf(identity string) string {
	switch {
	case identity == Anonymous:
		return Anonymous
	case strings.HasPrefix(identity, CertPrefix):
		return CertPrefix
	case strings.HasPrefix(identity, OAuthPrefix):
		return OAuthPrefix
	}
	return ""
}

var mapKeys = []string{"topics", "groups", "transactions", "operator"}

func (p *parser) readViews(top fields) {
	views := top.get("views")
	if !views.given() {
		p.readDefaultView(top)
		return
	}
	top.forbid("cannot be at the top level of a file with views; move it into each view", mapKeys...)
	if views.isEmpty() {
		views.fault("views is empty; add one, or remove the key")
		return
	}
	var members []member
	for _, entry := range views.entries() {
		f := entry.named("view " + strconv.Quote(entry.key)).fields(append([]string{"users", "credentials"}, mapKeys...)...)
		view := View{Name: entry.key, Map: p.readMap(f).view(), Credentials: readCredentials(f.get("credentials"))}
		for _, item := range f.need("users", "[dashboard]").oneOrMore() {
			if pattern := p.readIdentity(item); pattern != "" {
				view.Users, members = append(view.Users, pattern), append(members, member{item, pattern, view.Name})
			}
		}
		p.config.Views = append(p.config.Views, view)
	}
	p.checkMembers(views, members)
}

func (p *parser) readDefaultView(top fields) {
	rules := p.readMap(top)
	clusters := p.allClusters()
	if len(clusters) == 0 {
		return
	}
	if !top.get("topics").given() {
		p.config.ImplicitUnion = true
		rules.Topics = []topicmap.Rule{topicmap.UnionRule(clusters...)}
	}
	rules.Groups = withDefaultHome(rules.Groups, clusters[0])
	rules.Transactions = withDefaultHome(rules.Transactions, clusters[0])
	p.config.Views = []View{{Name: DefaultView, Users: []topicmap.Pattern{"*"}, Map: rules.view()}}
}

// withDefaultHome adds no rule that nothing would reach, as its cluster would become part of the view.
func withDefaultHome(rules []topicmap.HomeRule, home topicmap.Cluster) []topicmap.HomeRule {
	if slices.ContainsFunc(rules, func(r topicmap.HomeRule) bool { return r.Name == "*" }) {
		return rules
	}
	return append(rules, topicmap.DefaultHome(home))
}

func readCredentials(v value) map[topicmap.ClusterID]*Login {
	var logins map[topicmap.ClusterID]*Login
	for _, entry := range v.entries() {
		if logins == nil {
			logins = map[topicmap.ClusterID]*Login{}
		}
		c, _ := entry.clusterNamed(entry.key, strconv.Quote(entry.key))
		logins[c.ID] = readLogin(entry.named("the login for " + entry.key))
	}
	return logins
}

func (p *parser) readIdentity(v value) topicmap.Pattern {
	pattern := v.pattern()
	name := string(pattern)
	_, isUser := p.config.Users[name]
	switch {
	case name == "" || isUser || kindOf(name) != "":
	case strings.Contains(name, ":"):
		v.fault("%s is not a kind of identity; write a user's name, cert:SUBJECT, oauth:NAME or anonymous", v.written())
	case !pattern.IsWild():
		fix := "add it under users, or start it with cert: or oauth: (in quotes, if it has a comma)"
		// Each search reads every user, so a file full of faults gets only some.
		if len(p.faults) < 50 {
			if word := p.config.UserLike(name); word != "" {
				fix = fmt.Sprintf("did you mean %q?", word)
			}
		}
		v.fault("unknown user %s; %s", v.written(), fix)
	}
	return pattern
}

// member is one entry of a view's users.
type member struct {
	value
	pattern topicmap.Pattern
	view    string
}

// checkMembers finds the identities that the file itself shows to be in two views
// or in none. Patterns that only overlap in part are left to ViewFor.
func (p *parser) checkMembers(views value, members []member) {
	exact := map[string][]member{}
	var wild []member
	identities := slices.Collect(maps.Keys(p.config.Users))
	for _, m := range members {
		identities = append(identities, string(m.pattern))
		if m.pattern.IsWild() {
			wild = append(wild, m)
		} else {
			exact[string(m.pattern)] = append(exact[string(m.pattern)], m)
		}
	}
	if slices.ContainsFunc(p.config.Listeners, Listener.IsAnonymous) {
		identities = append(identities, Anonymous)
	}
	slices.Sort(identities)
	for _, identity := range slices.Compact(identities) {
		matches := exact[identity]
		for _, m := range wild {
			if admits(m.pattern, identity) {
				matches = append(matches, m)
			}
		}
		if len(matches) == 0 {
			views.warn("%q is in no view, so it will be turned away", identity)
		} else if i := slices.IndexFunc(matches, func(m member) bool { return m.view != matches[0].view }); i >= 0 {
			matches[i].fault("%v", inTwoViews(identity, matches[0].view, matches[i].view))
		}
	}
}
