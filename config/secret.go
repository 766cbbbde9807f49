package config

import (
	"fmt"
	"io"
	"strings"
)

// Secret is a password, token or key, given in place or as a file. It prints
// as a placeholder in every format.
type Secret struct {
	value *string // a pointer, so that printing a struct around it cannot show it
	file  string
}

// SecretValue is a secret given in place.
func SecretValue(value string) Secret { return Secret{value: &value} }

// SecretFile is a secret kept in a file, which may change.
func SecretFile(path string) Secret { return Secret{file: path} }

// IsSet reports whether the secret was given at all.
func (s Secret) IsSet() bool { return s.value != nil || s.file != "" }

// Reveal returns the secret as it is now.
func (s Secret) Reveal() (string, error) {
	if s.value != nil {
		return *s.value, nil
	}
	content, err := ReadText(s.file)
	return strings.TrimRight(string(content), "\r\n"), err
}

// Format hides the secret from package fmt.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[secret]") }
