package topicmap

import (
	"errors"
	"fmt"
	"strings"
)

// MaxTopicLength is the longest topic name that Kafka accepts.
const MaxTopicLength = 249

// ErrInvalidName is wrapped by errors about a name that Kafka would not accept.
var ErrInvalidName = errors.New("not a legal topic name")

var (
	errCharacters = fmt.Errorf("%w: use only ASCII letters, digits, '.', '_' and '-'", ErrInvalidName)
	errLength     = fmt.Errorf(`%w: it needs 1 to %d characters, and cannot be "." or ".."`, ErrInvalidName, MaxTopicLength)
)

// CheckTopicName applies Kafka's rules for topic names.
func CheckTopicName(name string) error {
	if !legalLength(name) {
		return errLength
	}
	for _, c := range []byte(name) {
		if !legalCharacter(c) {
			return errCharacters
		}
	}
	return nil
}

func legalCharacter(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-'
}

// legalLength is the part of Kafka's rules that renaming a legal name can break.
func legalLength(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= MaxTopicLength
}

// IsInternal reports whether a name is of the kind that Kafka keeps for its
// own topics. Only an exact rule can show one.
func IsInternal(name string) bool { return strings.HasPrefix(name, "__") }

// PrivatePrefix starts the names of weaver's own topics.
const PrivatePrefix = "__weaver"

// SentinelTopic is the private topic whose partition 0 marks a transaction as
// unable to commit.
const SentinelTopic = PrivatePrefix + "_refused"

// IsPrivate reports whether name starts with PrivatePrefix. No rule shows such a topic.
func IsPrivate(name string) bool { return strings.HasPrefix(name, PrivatePrefix) }
