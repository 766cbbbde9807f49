package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Fault is one thing wrong with a configuration. It never holds a secret.
type Fault struct {
	Source  string // the file, or the flag
	Line    int    // 0 for a flag
	Message string
}

func (f Fault) String() string { return position(f.Source, f.Line) + ": " + f.Message }

func position(source string, line int) string {
	if line == 0 {
		return source
	}
	return fmt.Sprintf("%s:%d", source, line)
}

// Faults is the error for a configuration that cannot be used: everything that
// is wrong with it, one a line.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// closest returns the known word that got is most likely a slip for, or "".
func closest(got string, known []string) string {
	best, limit := "", max(2, len(got)/3)
	for _, word := range known {
		if max(len(got)-len(word), len(word)-len(got)) > limit {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(got), strings.ToLower(word)); d <= limit && d < len(word) {
			best, limit = word, d-1
		}
	}
	return best
}

// suggest says what to write in place of got.
func suggest(got string, known []string) string {
	if word := closest(got, known); word != "" {
		return fmt.Sprintf("did you mean %q?", word)
	}
	return "use one of: " + strings.Join(known, ", ")
}
