package backend

import (
	"strings"
	"testing"
)

func TestABrokersMessageIsQuotedOnlyWithoutSecrets(t *testing.T) {
	const (
		plain  = "\x00etl\x00horse battery"
		bearer = "n,,\x01auth=Bearer eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJldGwifQ.c2lnbmF0dXJl\x01\x01"
		scram  = "n,,n=etl,r=fyko+d2lbbFgONRv9qkxdawL"
	)
	for _, row := range []struct{ sent, message, expected string }{
		{plain, "Authentication failed: Invalid username or password", "Authentication failed: Invalid username or password"},
		{scram, "Authentication failed during authentication due to invalid credentials with SASL mechanism SCRAM-SHA-512",
			"Authentication failed during authentication due to invalid credentials with SASL mechanism SCRAM-SHA-512"},
		{bearer, "[446c81dc-9ab3-4d4b-b174-4ecd9baa406c]: Access denied", "Access denied"},
		{plain, "wrong password horse battery", ""},
		{plain, "the password starts with HORSE B", ""},
		{"\x00etl\x00abc", "wrong password abc", ""},
		{bearer, "bad signature c2lnbmF0dXJl", ""},
		{"n,,\x01auth=Bearer abc\x01\x01", "unknown token abc", ""},
		{plain, "rejected AGV0bABob3JzZSBiYXR0ZXJ5AAAA", ""},
		{plain, "rejected [0 101 116 108]", ""},
	} {
		got, ok := getQuotableText(row.message, [][]byte{[]byte(row.sent)})
		if ok != (row.expected != "") || ok && got != row.expected {
			t.Errorf("%q: got %q and %t, expected %q", row.message, got, ok, row.expected)
		}
	}
}

func FuzzQuotableText(f *testing.F) {
	f.Add("wrong password ", "abc", "")
	f.Add("", "Horse battery", " is wrong")
	f.Fuzz(func(t *testing.T, prefix, password, suffix string) {
		text, ok := getQuotableText(prefix+password+suffix, [][]byte{[]byte("\x00etl\x00" + password)})
		if ok && password != "" && strings.Contains(text, password) {
			t.Errorf("%q holds the password %q", text, password)
		}
	})
}
