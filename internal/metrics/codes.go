package metrics

import (
	"math/bits"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

const (
	wordBits  = 64
	codeCount = 3 * wordBits
	// otherCodes is the place of UNKNOWN_SERVER_ERROR (-1) and of every code past codeCount.
	otherCodes = 0
)

// Codes is the set of error codes in one response. As a set, it stays the same
// when the hot path walks part of a frame twice.
type Codes [codeCount / wordBits]uint64

// CodesOf finds the error codes in a decoded response, at any depth.
func CodesOf(resp kmsg.Response) (codes Codes) {
	for code := range translate.ErrorCodes(resp) {
		codes.Add(code)
	}
	return codes
}

// Add takes a code other than 0.
func (c *Codes) Add(code int16) {
	if code < 0 || code >= codeCount {
		code = otherCodes
	}
	c[code/wordBits] |= 1 << (code % wordBits)
}

func (c Codes) all(yield func(int) bool) {
	for i, word := range c {
		for ; word != 0; word &= word - 1 {
			if !yield(i*wordBits + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

// codeName is a number for a code that is newer than kerr.
func codeName(code int) string {
	if code == otherCodes {
		return kerr.UnknownServerError.Message
	}
	if known := kerr.TypedErrorForCode(int16(code)); int(known.Code) == code {
		return known.Message
	}
	return strconv.Itoa(code)
}
