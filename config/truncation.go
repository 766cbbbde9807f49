package config

import (
	"bytes"
	"io"
	"slices"

	"gopkg.in/yaml.v3"
)

// ReadContent reads a config file for LoadContent, which rejects one that is too large.
func ReadContent(file io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

// LoadContent is Load for content that was read from path.
func LoadContent(path string, content []byte) (*Config, error) {
	return (&parser{filename: path, readFiles: true}).parse(content)
}

// IsTruncated reports whether current lacks the end of previous, as it would if
// its writer had stopped early. Earlier parts of the two may differ.
func IsTruncated(previous, current []byte) bool {
	if missing, isPrefix := bytes.CutPrefix(previous, current); isPrefix {
		return len(bytes.TrimSpace(missing)) > 0
	}
	previousRoot, previousErr := parseYAML("", previous)
	currentRoot, currentErr := parseYAML("", current)
	if previousErr != nil || currentErr != nil {
		return false // loading reports the error
	}
	return isNodeTruncated(previousRoot, currentRoot, !bytes.HasSuffix(current, []byte("\n")))
}

// isNodeTruncated follows the last entry of current at each level, as only those can be incomplete.
func isNodeTruncated(previous, current *yaml.Node, endsMidLine bool) bool {
	switch {
	case current.Style&(yaml.FlowStyle|yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return false // it has its closing delimiter
	case current.Kind == yaml.ScalarNode && current.Value == "":
		return previous.Kind != yaml.ScalarNode || previous.Value != ""
	case previous.Kind != current.Kind:
		return false
	case current.Kind == yaml.ScalarNode:
		return endsMidLine && len(current.Value) < len(previous.Value) && previous.Value[:len(current.Value)] == current.Value
	case len(previous.Content) == 0 || len(current.Content) == 0:
		return false
	case current.Kind == yaml.MappingNode:
		if findValue(current, getLastKey(previous)) == nil {
			return true
		}
		counterpart := findValue(previous, getLastKey(current))
		return counterpart != nil && isNodeTruncated(counterpart, getLastNode(current), endsMidLine)
	}
	return isSequenceTruncated(previous, current, endsMidLine)
}

func isSequenceTruncated(previous, current *yaml.Node, endsMidLine bool) bool {
	previousLast, currentLast := getLastNode(previous), getLastNode(current)
	counterpart := findItem(previous, currentLast)
	if findItem(current, previousLast) == nil {
		// The last item may have been renamed. One that restricts access is not presumed to be.
		isRenamed := counterpart == nil && len(current.Content) >= len(previous.Content) && findValue(previousLast, "allow") == nil
		if !isRenamed {
			return true
		}
		counterpart = previousLast
	}
	return counterpart != nil && isNodeTruncated(counterpart, currentLast, endsMidLine)
}

func getLastNode(parent *yaml.Node) *yaml.Node { return parent.Content[len(parent.Content)-1] }

func getLastKey(mapping *yaml.Node) string { return mapping.Content[len(mapping.Content)-2].Value }

// findValue returns nil if node is no mapping or lacks key.
func findValue(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

// findItem returns the item of sequence that has the identity of item, or nil.
func findItem(sequence, item *yaml.Node) *yaml.Node {
	identity := getItemIdentity(item)
	index := slices.IndexFunc(sequence.Content, func(other *yaml.Node) bool { return getItemIdentity(other) == identity })
	if index < 0 {
		return nil
	}
	return sequence.Content[index]
}

// getItemIdentity returns a rule's name, a listener's address, or a scalar's value.
func getItemIdentity(item *yaml.Node) string {
	for _, key := range []string{"name", "address"} {
		if value := findValue(item, key); value != nil {
			return value.Value
		}
	}
	return item.Value
}
