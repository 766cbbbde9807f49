package topicmap

import (
	"math"
	"slices"
	"strings"
)

const noRule = math.MaxInt

// index finds the rules whose pattern fits a name, in a time that depends on
// the name's length and not on the number of rules.
type index struct {
	exact map[string][]int
	wild  affixes[*affixes[[]int]] // by prefix, then by suffix
}

// affixes is a map that also lists the lengths of its keys, in order.
type affixes[T any] struct {
	byText  map[string]T
	lengths []int
}

func (a *affixes[T]) set(text string, value T) {
	if a.byText == nil {
		a.byText = map[string]T{}
	}
	a.byText[text] = value
	if at, found := slices.BinarySearch(a.lengths, len(text)); !found {
		a.lengths = slices.Insert(a.lengths, at, len(text))
	}
}

// add must be called in the order of the rules.
func (x *index) add(p Pattern, rule int) {
	prefix, suffix, wild := strings.Cut(string(p), "*")
	if !wild {
		if x.exact == nil {
			x.exact = map[string][]int{}
		}
		x.exact[prefix] = append(x.exact[prefix], rule)
		return
	}
	suffixes := x.wild.byText[prefix]
	if suffixes == nil {
		suffixes = &affixes[[]int]{}
		x.wild.set(prefix, suffixes)
	}
	suffixes.set(suffix, append(suffixes.byText[suffix], rule))
}

// first returns the earliest rule that fits name and passes accept, or noRule.
func (x *index) first(name string, exactOnly bool, accept func(rule int) bool) int {
	best := earliest(x.exact[name], noRule, accept)
	if exactOnly {
		return best
	}
	for _, p := range x.wild.lengths {
		if p > len(name) {
			break
		}
		suffixes := x.wild.byText[name[:p]]
		if suffixes == nil {
			continue
		}
		for _, s := range suffixes.lengths {
			if p+s > len(name) {
				break
			}
			best = earliest(suffixes.byText[name[len(name)-s:]], best, accept)
		}
	}
	return best
}

func earliest(rules []int, best int, accept func(int) bool) int {
	for _, rule := range rules {
		if rule >= best {
			break
		}
		if accept(rule) {
			return rule
		}
	}
	return best
}

func anyRule(int) bool { return true }
