package topicmap

import "strings"

// Pattern is a name with at most one *, which stands for any text.
type Pattern string

// Match reports whether name fits, and the text that the * stood for.
func (p Pattern) Match(name string) (star string, ok bool) {
	prefix, suffix, wild := strings.Cut(string(p), "*")
	if !wild {
		return "", name == prefix
	}
	rest, ok := strings.CutPrefix(name, prefix)
	if !ok {
		return "", false
	}
	return strings.CutSuffix(rest, suffix)
}

// Fill puts star in the place of the *.
func (p Pattern) Fill(star string) string {
	return strings.Replace(string(p), "*", star, 1)
}

// IsWild reports whether the pattern has a *.
func (p Pattern) IsWild() bool { return strings.Contains(string(p), "*") }

// rename turns a name that fits from into the one that fits to.
func rename(name string, from, to Pattern) string {
	if from == to {
		return name
	}
	star, _ := from.Match(name)
	return to.Fill(star)
}
