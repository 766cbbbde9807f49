package backend

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rateLimitMessage is how Amazon MSK rejects a login above its rate, with the error code of a wrong password.
const rateLimitMessage = "Too many connects"

// minSecretFragment is the length from which a part of a SASL message counts as a secret.
const minSecretFragment = 6

var (
	errLoginRateLimited = errors.New("the broker limits the rate of logins")

	// plainSentence matches short text without the long words that encoded secrets are.
	plainSentence = regexp.MustCompile(`^(?:[A-Za-z][A-Za-z0-9_:,.'-]{0,23}(?: |$)){1,32}$`)
	// requestIDPrefix is on all of Amazon MSK's messages.
	requestIDPrefix = regexp.MustCompile(`^\[[0-9a-f-]{36}\]: `)
)

// explainRejectedLogin returns the error for a SaslAuthenticate response with an error code.
func (a *Access) explainRejectedLogin(resp *kmsg.SASLAuthenticateResponse, sentMessages [][]byte) error {
	code, message := kerr.TypedErrorForCode(resp.ErrorCode).Message, deref(resp.ErrorMessage)
	if strings.Contains(strings.ToLower(message), strings.ToLower(rateLimitMessage)) {
		return fmt.Errorf("%w (%s: %q)", errLoginRateLimited, code, rateLimitMessage)
	}
	if quotable, ok := getQuotableText(message, sentMessages); ok {
		return a.refused(fmt.Errorf("%s: %q", code, quotable))
	}
	return a.refused(errors.New(code))
}

// getQuotableText returns a broker's message, unless it may hold a secret from sentMessages.
func getQuotableText(message string, sentMessages [][]byte) (string, bool) {
	message = requestIDPrefix.ReplaceAllString(message, "")
	if !plainSentence.MatchString(message) {
		return "", false
	}
	text := bytes.ToLower([]byte(message))
	return message, !slices.ContainsFunc(sentMessages, func(sent []byte) bool { return containsFragment(text, bytes.ToLower(sent)) })
}

// containsFragment reports whether text has minSecretFragment consecutive bytes of sent, or a whole field of it.
func containsFragment(text, sent []byte) bool {
	for i := range len(text) - minSecretFragment + 1 {
		if bytes.Contains(sent, text[i:i+minSecretFragment]) {
			return true
		}
	}
	// PLAIN separates its fields with 0x00, and OAUTHBEARER with 0x01.
	for field := range bytes.FieldsFuncSeq(sent, func(r rune) bool { return r <= 0x01 }) {
		if bytes.Contains(text, bytes.TrimPrefix(field, []byte("auth=bearer "))) {
			return true
		}
	}
	return false
}
