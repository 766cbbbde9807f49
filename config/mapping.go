package config

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// entries returns a mapping's values in order, each under its key, with those
// that merge keys (<<) bring in last.
func (v value) entries() []value {
	if !v.is(yaml.MappingNode, "a set of key: value pairs") {
		return nil
	}
	var entries, merges []value
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.child("a key of "+v.key, pair[0], pair[0])
		entry := v.child(key.node.Value, pair[1], pair[0])
		switch first := seen[entry.key]; {
		case !key.is(yaml.ScalarNode, "a plain name"):
		case key.node.ShortTag() == "!!merge":
			merges = append(merges, entry.oneOrMore()...)
		case v.mayBeSecret(entry):
			entry.fault("%s has an entry that is not key: value; put a space after each colon, and quotes around a value with a comma", v.key)
		case first != nil && first.Line > 0:
			entry.fault("%q is repeated; it is first on line %d, so remove or rename one", entry.key, first.Line)
		case first != nil:
			entry.fault("%q is repeated; remove or rename one", entry.key)
		default:
			seen[entry.key] = entry.at
			entries = append(entries, entry)
		}
	}
	for _, merge := range merges {
		for _, entry := range merge.entries() {
			if seen[entry.key] == nil {
				seen[entry.key] = entry.at
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

var keyAndValue = regexp.MustCompile(`^\w*(?:password|secret|token)\w*[\s:=]`)

// mayBeSecret reports whether a key of the mapping could be part of a secret,
// as in {password:a} and {password: a,b}, and so must not be quoted.
func (v value) mayBeSecret(entry value) bool {
	if keyAndValue.MatchString(entry.key) {
		return true
	}
	return v.node.Style&yaml.FlowStyle != 0 && isNull(entry.node) && entry.node.Value == "" && !slices.Contains(commonKeys, entry.key)
}

// commonKeys are safe to name when they lack a value.
var commonKeys = []string{"tls", "sasl", "allow", "topics", "views", "password"}

// fields is a mapping whose keys are fixed.
type fields struct {
	value
	byKey   map[string]value
	mistype map[string]bool // keys that an unknown one was probably meant to be
	damaged bool            // some of it could not be read, so a key may only seem missing
}

func (v value) fields(known ...string) fields {
	before := len(v.p.faults)
	entries := v.entries()
	f := fields{v, map[string]value{}, map[string]bool{}, len(v.p.faults) > before}
	afterBareSecret := false
	for _, entry := range entries {
		switch {
		case slices.Contains(known, entry.key):
			f.byKey[entry.key] = entry
			afterBareSecret = afterBareSecret || holdsSecret.MatchString(entry.key) && entry.node.Style == 0 && v.node.Style&yaml.FlowStyle != 0
		case strings.HasPrefix(entry.key, "x-") && v.node == v.p.root: // a place for anchors
		case afterBareSecret && closest(entry.key, known) == "":
			entry.fault("%s has an unknown key after a secret; if the secret has a comma, put quotes around it", v.key)
		default:
			f.mistype[closest(entry.key, known)] = true
			entry.fault("unknown key %q in %s; %s", entry.key, v.key, suggest(entry.key, known))
		}
	}
	return f
}

// get returns a key's value. If that is absent, its faults point at the mapping.
func (f fields) get(key string) value {
	if v, ok := f.byKey[key]; ok {
		return v
	}
	return value{p: f.p, key: key, at: f.at}
}

// lacks reports whether the keys are all absent, and no other fault explains it.
func (f fields) lacks(keys ...string) bool {
	return !f.damaged && !slices.ContainsFunc(keys, func(key string) bool { return f.mistype[key] || f.get(key).given() })
}

// need is get for a key that must be there.
func (f fields) need(key, example string) value {
	if f.lacks(key) {
		f.fault("%s needs %s, such as %s: %s", f.key, key, key, example)
	}
	return f.get(key)
}

// forbid faults each of the keys that is there.
func (f fields) forbid(why string, keys ...string) {
	for _, key := range keys {
		if v := f.get(key); v.given() {
			v.fault("%s %s", key, why)
		}
	}
}

// named changes what messages call the value.
func (v value) named(key string) value {
	v.key = key
	return v
}

// textMap reads a mapping of free keys to text.
func (v value) textMap() map[string]string {
	var m map[string]string
	for _, entry := range v.entries() {
		if m == nil {
			m = map[string]string{}
		}
		m[entry.key] = entry.text()
	}
	return m
}
