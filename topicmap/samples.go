package topicmap

import (
	"slices"
	"strings"
)

// Samples returns the patterns of both lists, and each overlap of one from
// either. Two lists of rules that treat these alike treat all names alike, but
// for the rare name in which one pattern's prefix runs into another's suffix.
func Samples(a, b []Pattern) []Pattern {
	samples := slices.Concat(a, b, overlaps(a, b), overlaps(b, a))
	slices.Sort(samples)
	return slices.Compact(samples)
}

// overlaps joins each pattern's prefix to the suffixes that narrow it, from others with a prefix as wide.
func overlaps(patterns, others []Pattern) (found []Pattern) {
	suffixes := map[string][]string{}
	for _, other := range others {
		if prefix, suffix, wild := strings.Cut(string(other), "*"); wild {
			suffixes[prefix] = append(suffixes[prefix], suffix)
		}
	}
	for _, p := range patterns {
		prefix, suffix, wild := strings.Cut(string(p), "*")
		for n := 0; wild && n <= len(prefix); n++ {
			for _, narrower := range suffixes[prefix[:n]] {
				if strings.HasSuffix(narrower, suffix) {
					found = append(found, Pattern(prefix+"*"+narrower))
				}
			}
		}
	}
	return found
}
