package router

import (
	"fmt"
	"regexp/syntax"
)

// A client's regex is compiled for one request and not retained. Counted
// repetition makes the program much larger than the pattern, so both have a limit.
const (
	maxRegexBytes        = 64 << 10
	maxRegexInstructions = 100_000 // about 4 MB
)

// checkRegexSize returns an error if pattern is invalid or too large to compile.
func checkRegexSize(pattern string) error {
	if len(pattern) > maxRegexBytes {
		return fmt.Errorf("the regex has %d bytes, and the limit is %d", len(pattern), maxRegexBytes)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return err
	}
	if count := estimateInstructionCount(parsed); count > maxRegexInstructions {
		return fmt.Errorf("the regex compiles to about %d instructions, and the limit is %d", count, maxRegexInstructions)
	}
	return nil
}

// estimateInstructionCount cannot overflow: the parser limits nested repetition to 1,000 copies.
func estimateInstructionCount(re *syntax.Regexp) int {
	count := 1
	if re.Op == syntax.OpLiteral {
		count = len(re.Rune)
	}
	for _, sub := range re.Sub {
		count += estimateInstructionCount(sub)
	}
	if re.Op == syntax.OpRepeat {
		count *= max(re.Min, re.Max, 1)
	}
	return count
}
