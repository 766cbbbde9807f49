package topicmap

import "math"

// maxIDLength is the most that a string of the Kafka protocol holds.
const maxIDLength = math.MaxInt16

// HomeRule says which cluster coordinates some groups or transactional IDs.
type HomeRule struct {
	Name    Pattern // as clients see it
	ID      Pattern // on the clusters; has a * exactly if Name has
	Cluster Cluster
	Origin  string
}

// String names the rule so that its author can find it.
func (r HomeRule) String() string { return describeRule(r.Name, r.Origin) }

// Group returns a group's home, or false if the view refuses that ID.
func (v *View) Group(id string) (Home, bool) { return v.groups.home(id) }

// GroupName returns the one ID by which clients know a backend group. A group
// has the same ID on every cluster.
func (v *View) GroupName(backendID string) (string, bool) { return v.groups.name(backendID) }

// GroupRule returns the rule that decides a group, or nil.
func (v *View) GroupRule(id string) *HomeRule { return v.groups.ruleFor(id) }

// Transaction returns a transactional ID's home, or false if the view refuses it.
func (v *View) Transaction(id string) (Home, bool) { return v.transactions.home(id) }

// TransactionName returns the one ID by which clients know a backend transactional ID.
func (v *View) TransactionName(backendID string) (string, bool) {
	return v.transactions.name(backendID)
}

// TransactionRule returns the rule that decides a transactional ID, or nil.
func (v *View) TransactionRule(id string) *HomeRule { return v.transactions.ruleFor(id) }

type homes struct {
	rules        []HomeRule
	byName, byID index
}

func newHomes(rules []HomeRule) homes {
	h := homes{rules: rules}
	for i, rule := range rules {
		h.byName.add(rule.Name, i)
		h.byID.add(rule.ID, i)
	}
	return h
}

func (h *homes) home(name string) (Home, bool) {
	rule := h.ruleFor(name)
	if rule == nil {
		return Home{}, false
	}
	id := rename(name, rule.Name, rule.ID)
	if h.owner(id) != rule {
		return Home{}, false
	}
	return Home{rule.Cluster.ID, id}, true
}

func (h *homes) name(id string) (string, bool) {
	rule := h.owner(id)
	if rule == nil {
		return "", false
	}
	return rename(id, rule.ID, rule.Name), true
}

func (h *homes) ruleFor(name string) *HomeRule {
	return h.rule(h.byName.first(name, false, anyRule))
}

func (h *homes) owner(id string) *HomeRule {
	return h.rule(h.byID.first(id, false, func(i int) bool {
		rule := h.rule(i)
		name := rename(id, rule.ID, rule.Name)
		// An empty ID means "none" to Kafka, so renaming must not make or unmake one.
		return max(len(id), len(name)) <= maxIDLength && (id == "") == (name == "") && h.ruleFor(name) == rule
	}))
}

func (h *homes) rule(i int) *HomeRule {
	if i == noRule {
		return nil
	}
	return &h.rules[i]
}
