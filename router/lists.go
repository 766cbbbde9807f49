package router

import (
	"regexp"
)

// convertAll keeps nil apart from empty, as nil often means all.
func convertAll[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// renameItems renames each item's topic, in place, and leaves out those that have no new name.
func renameItems[Item any](items []Item, names map[string]string, topicOf func(*Item) *string) []Item {
	kept := items[:0]
	for _, item := range items {
		topic := topicOf(&item)
		if name, ok := names[*topic]; ok {
			*topic = name
			kept = append(kept, item)
		}
	}
	return kept
}

// wholeMatcher matches whole names, as a broker does. No pattern matches all.
func wholeMatcher(pattern *string) (func(string) bool, error) {
	if pattern == nil || *pattern == "" {
		return func(string) bool { return true }, nil
	}
	if err := checkRegexSize(*pattern); err != nil {
		return nil, err
	}
	re, err := regexp.Compile(*pattern)
	if err != nil {
		return nil, err
	}
	re.Longest()
	return func(name string) bool { return re.FindString(name) == name }, nil
}
