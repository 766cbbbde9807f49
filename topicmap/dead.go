package topicmap

import "fmt"

// DeadRule is a rule that can never take effect.
type DeadRule struct {
	Origin string
	Reason string
}

// DeadRules finds the rules that earlier ones leave nothing to do. It resolves
// each pattern as if it were a name: as no rule has a literal *, only a rule
// that covers the whole pattern can match it.
func (v *View) DeadRules() []DeadRule {
	var dead []DeadRule
	for i := range v.spec.Topics {
		rule := v.rule(i)
		if first := v.RuleFor(string(rule.Name)); first != rule && first != nil {
			dead = append(dead, shadowed(rule.Name, rule.Origin, first))
		} else if owner := v.ownerOfAll(rule); owner != nil {
			dead = append(dead, DeadRule{rule.Origin, fmt.Sprintf(
				"rule %q shows nothing: %v claims its topics first, and a topic has only one name; move it above that rule, or remove it",
				rule.Name, owner)})
		}
	}
	return append(append(dead, v.groups.dead()...), v.transactions.dead()...)
}

// ownerOfAll returns another rule that claims the topics of rule, if none is left to it.
func (v *View) ownerOfAll(rule *Rule) *Rule {
	if rule.Hides() || rule.Catalog {
		return nil
	}
	clusters := rule.Clusters
	if rule.Create == CreateEvery {
		clusters = clusters[:1]
	}
	var owner *Rule
	for _, c := range clusters {
		if owner = v.Owner(Target{c.ID, string(rule.Topic)}); owner == rule {
			return nil
		}
	}
	return owner
}

func (h *homes) dead() []DeadRule {
	var dead []DeadRule
	for i := range h.rules {
		rule := h.rule(i)
		if rule.Origin == DefaultOrigin {
			continue
		}
		if first := h.ruleFor(string(rule.Name)); first != rule && first != nil {
			dead = append(dead, shadowed(rule.Name, rule.Origin, first))
		} else if owner := h.owner(string(rule.ID)); owner != rule && owner != nil {
			dead = append(dead, DeadRule{rule.Origin, fmt.Sprintf(
				"rule %q admits nothing: %v claims its IDs first, and an ID has only one name; move it above that rule, or remove it",
				rule.Name, owner)})
		}
	}
	return dead
}

func shadowed(name Pattern, origin string, by fmt.Stringer) DeadRule {
	return DeadRule{origin, fmt.Sprintf("rule %q is never reached: %v matches first; move it above that rule, or remove it", name, by)}
}
