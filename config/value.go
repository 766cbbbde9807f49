package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// value is one place in the file. Its readers record what is wrong and return
// a zero or a default, so that one pass finds every fault.
type value struct {
	p    *parser
	key  string     // what messages call it
	node *yaml.Node // nil if the key is absent
	at   *yaml.Node // where messages point
}

func (v value) child(key string, node, at *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{v.p, key, node, at}
}

func (v value) given() bool { return v.node != nil }

func (v value) fault(format string, args ...any) {
	v.p.faults = append(v.p.faults, v.p.faultAt(v.at, format, args...))
}

func (v value) warn(format string, args ...any) {
	v.p.config.Warnings = append(v.p.config.Warnings, v.p.faultAt(v.at, format, args...))
}

// written quotes a scalar as the file has it, so that a variable's value stays out of messages.
func (v value) written() string {
	if strings.Contains(v.node.Value, "@") {
		return "(not shown, as it may hold a password)"
	}
	return strconv.Quote(v.node.Value)
}

// is reports whether the value is there and of that kind, which the user knows as shape.
func (v value) is(kind yaml.Kind, shape string) bool {
	switch {
	case !v.given():
	case v.node.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, v.node.Tag):
		v.fault("%s starts with !, so it needs quotes", v.key)
	case isNull(v.node):
		v.fault("%s has no value; give it %s, or remove it", v.key, shape)
	case v.node.Kind != kind:
		v.fault("%s must be %s", v.key, shape)
	default:
		return true
	}
	return false
}

var (
	plainTags = []string{"!!str", "!!int", "!!bool", "!!map", "!!seq"}
	variable  = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)
)

// verbatim returns a scalar with its variables expanded, or "" if it is absent or faulty.
func (v value) verbatim() string {
	if !v.is(yaml.ScalarNode, "a single value") {
		return ""
	}
	before := len(v.p.faults)
	text := variable.ReplaceAllStringFunc(v.node.Value, v.expand)
	if len(v.p.faults) > before {
		return ""
	}
	if strings.TrimSpace(text) == "" {
		v.fault("%s is empty", v.key)
		return ""
	}
	return text
}

func (v value) expand(reference string) string {
	switch reference {
	case "$${":
		return "${"
	case "${":
		v.fault("%s has a ${ that does not start a variable such as ${NAME}; for the text ${ itself, write $${", v.key)
		return ""
	}
	text, set := os.LookupEnv(strings.Trim(reference, "${}"))
	if !set {
		v.fault("%s is not set; export it before weaver starts, or put the value in its place", reference)
	}
	return text
}

func (v value) text() string { return strings.TrimSpace(v.verbatim()) }

// isOff reports whether a setting that is off by default says so.
func (v value) isOff() bool {
	return !v.given() || slices.Contains([]string{"off", "false"}, strings.ToLower(v.text()))
}

func (v value) integer(fallback, low, high int) int {
	text := v.text()
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil || n < low || n > high {
		v.fault("%s must be a whole number from %d to %d, not %s", v.key, low, high, v.written())
		return fallback
	}
	return n
}

func (v value) boolean(fallback bool) bool {
	switch strings.ToLower(v.text()) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	case "":
	default:
		v.fault("%s must be true or false, not %s", v.key, v.written())
	}
	return fallback
}

// choice returns the value's place among the options, whatever its case, or -1.
func (v value) choice(what string, options []string) int {
	text := v.text()
	i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, text) })
	if i < 0 && text != "" {
		v.fault("unknown %s %s; %s", what, v.written(), suggest(text, options))
	}
	return i
}

// items returns the elements of a list.
func (v value) items() []value {
	if !v.is(yaml.SequenceNode, "a list, with a - before each entry") {
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child(fmt.Sprintf("an entry of %s", v.key), n, n)
	}
	return items
}

func (v value) isEmpty() bool {
	return v.given() && (isNull(v.node) || v.node.Kind != yaml.ScalarNode && len(v.node.Content) == 0)
}

// oneOrMore returns the elements of a list, or a lone value as the only one.
func (v value) oneOrMore() []value {
	switch {
	case !v.given():
		return nil
	case v.isEmpty():
		v.fault("%s is empty; give it at least one value", v.key)
		return nil
	case v.node.Kind == yaml.SequenceNode:
		return v.items()
	}
	return []value{v}
}

// words is oneOrMore for values that cannot hold a comma, so commas may separate them.
func (v value) words() []value {
	var words []value
	for _, item := range v.oneOrMore() {
		text := item.text()
		if !strings.Contains(text, ",") || strings.Contains(text, "@") {
			words = append(words, item)
			continue
		}
		before := len(words)
		for word := range strings.SplitSeq(text, ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, item.child(item.key, literal(word), item.at))
			}
		}
		if len(words) == before {
			item.fault("%s has nothing but commas", item.key)
		}
	}
	return words
}

// literal is a scalar that reads as exactly this text.
func literal(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ReplaceAll(text, "${", "$${")}
}
