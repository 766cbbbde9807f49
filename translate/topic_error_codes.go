package translate

import (
	"cmp"
	"slices"
)

// ErrorCodes returns the distinct results, 0 included, of a response topic's partitions.
// A topic-level error is the result of each partition.
func (t Topic) ErrorCodes() []int16 {
	topicCode := field[int16](t.fields, "ErrorCode")
	var codes []int16
	for partition := range t.partitionStructs {
		if code := cmp.Or(topicCode, field[int16](partition, "ErrorCode")); !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	if codes == nil {
		return []int16{topicCode}
	}
	return codes
}
