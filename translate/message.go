package translate

import (
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// selfContained lists the errors whose texts speak only of the item that they
// are about. Others may quote hidden topics, broker IDs or addresses.
var selfContained = map[int16]bool{
	kerr.CorruptMessage.Code:             true,
	kerr.InvalidConfig.Code:              true,
	kerr.InvalidPartitions.Code:          true,
	kerr.InvalidProducerEpoch.Code:       true,
	kerr.InvalidRecord.Code:              true,
	kerr.InvalidReplicationFactor.Code:   true,
	kerr.InvalidTimestamp.Code:           true,
	kerr.MessageTooLarge.Code:            true,
	kerr.OutOfOrderSequenceNumber.Code:   true,
	kerr.PolicyViolation.Code:            true,
	kerr.RecordListTooLarge.Code:         true,
	kerr.TopicAlreadyExists.Code:         true,
	kerr.UnsupportedAssignor.Code:        true,
	kerr.UnsupportedCompressionType.Code: true,
}

var (
	nameLike   = regexp.MustCompile(`[A-Za-z0-9._-]+`)
	nameSuffix = regexp.MustCompile(`^(-[0-9]+)?\.?$`) // a partition, or the end of a sentence
)

// Message is a broker's error text as a client may see it: with the item's
// backend name replaced by its own, or null, for which clients have a standard text.
func Message(code int16, text *string, backend, name string) *string {
	if text == nil || *text == "" {
		return text
	}
	if !selfContained[code] {
		return nil
	}
	rewritten := nameLike.ReplaceAllStringFunc(*text, func(word string) string {
		if suffix, ok := strings.CutPrefix(word, backend); ok && nameSuffix.MatchString(suffix) {
			return name + suffix
		}
		return word
	})
	return &rewritten
}
