package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const (
	maxFileBytes = 16 << 20
	maxNodes     = 2_000_000 // with every alias written out
)

// parseYAML returns the root of the file's one document.
func parseYAML(filename string, data []byte) (*yaml.Node, error) {
	fail := func(line int, format string, args ...any) (*yaml.Node, error) {
		return nil, Faults{{filename, line, fmt.Sprintf(format, args...)}}
	}
	if len(data) > maxFileBytes {
		return fail(0, "the file is over %d MiB; is it the right one?", maxFileBytes>>20)
	}
	data, err := Text(data)
	if err != nil {
		return fail(0, "%v; save the file as UTF-8", err)
	}
	text := string(data)
	lines := strings.SplitAfter(text, "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) }); i >= 0 {
		return fail(i+1, "this is not plain text; save the file as UTF-8")
	}
	roots, err := documents(text)
	switch {
	case err != nil:
		line := faultyLine(lines)
		// The parser may notice such a character only on the next line.
		for _, at := range []int{line, max(1, line-1)} {
			if strings.ContainsAny(lines[at-1], "“”‘’\u00a0") {
				return fail(at, "this line has curly quotes or a no-break space; retype them as plain ones")
			}
			if gluedValue.MatchString(lines[at-1]) && missedKey.MatchString(err.Error()) {
				return fail(at, "put a space after the key's colon")
			}
		}
		return fail(line, "%s", explainSyntax(err, lines[line-1]))
	case len(roots) == 0:
		return fail(1, `the file is empty; the least that it needs is clusters: {london: {id: 1, bootstrap: "kafka-a:9092"}}`)
	case len(roots) > 1:
		return fail(roots[1].Line, "a second YAML document starts here; remove the --- above it")
	}
	if n := (expandedSizes{}).overflow(roots[0]); n != nil {
		return fail(n.Line, "aliases here refer to themselves, or expand to over %d values; use fewer", maxNodes)
	}
	return roots[0], nil
}

// documents returns the roots of the documents that are not empty.
func documents(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if root := doc.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

// faultyLine finds the shortest start of the file that fails as the whole does.
// The parser's own line is often that of the enclosing block, or missing.
func faultyLine(lines []string) int {
	failure := func(count int) string {
		// The parser takes a block that starts on the first line for no block at all.
		_, err := documents("\n" + strings.Join(lines[:count], ""))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines))
	return 1 + sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
}

var (
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	starredName  = regexp.MustCompile(`^[\s-]*(?:\{(?:.*, *)?)?(?:name|topic|group|transaction): +(\*[\w.-]*)`)
	holdsSecret  = regexp.MustCompile(`password|secret|token|scram`)
	gluedValue   = regexp.MustCompile(`^ *[\w-]+:\S`)
	missedKey    = regexp.MustCompile(`mapping values are not allowed|could not find expected ':'`)

	syntaxHints = []struct {
		line *regexp.Regexp
		hint string
	}{
		{regexp.MustCompile(`^[ -]*\t`), "this line is indented with a tab, which YAML forbids; use spaces"},
		{regexp.MustCompile(`^ *-[{\w]`), "put a space after the - that starts an entry"},
		{regexp.MustCompile(`(?:[:,-] +|[\[,])\*(?:[^\w-]|$)`), "a value that starts with * needs quotes"},
		{regexp.MustCompile(`(?:[:,] +|\[)[^"'\s]*\$\{`), `inside { } or [ ], a ${VAR} needs quotes: "${VAR}"`},
		{regexp.MustCompile(`[ \[]\[[0-9a-fA-F:]+\]:\d`), `an IPv6 address needs quotes: "[::1]:9092"`},
		{regexp.MustCompile(`: +[^"'\s]*\{node\}`), `a host with {node} needs quotes: "b{node}.example.com:443"`},
	}
)

// explainSyntax words a parser error. It quotes neither the line nor the name of
// an unknown anchor, as either may be a password.
func explainSyntax(err error, line string) string {
	problem := parserPrefix.ReplaceAllString(err.Error(), "")
	if m := starredName.FindStringSubmatch(line); m != nil && !holdsSecret.MatchString(strings.Replace(line, m[1], "", 1)) {
		return fmt.Sprintf("a name that starts with * needs quotes: %q", m[1])
	}
	if strings.Contains(problem, "unknown anchor") {
		return "a value that starts with * needs quotes, unless it is an alias of an &anchor above it"
	}
	if strings.Contains(problem, "control characters") {
		return "this is not plain text (" + problem + "); save the file as UTF-8"
	}
	for _, h := range syntaxHints {
		if h.line.MatchString(line) {
			return h.hint
		}
	}
	return "not valid YAML (" + problem + "); check the indentation, quotes and brackets here and on the line above"
}

// expandedSizes holds the sizes of finished nodes, with their aliases written out.
type expandedSizes map[*yaml.Node]int

// overflow returns the first node under n that is too large or contains itself.
func (sizes expandedSizes) overflow(n *yaml.Node) *yaml.Node {
	size := 1 + len(n.Value)/64
	if n.Kind == yaml.AliasNode {
		if size = sizes[n.Alias]; size == 0 {
			return n
		}
	}
	for _, child := range n.Content {
		if bad := sizes.overflow(child); bad != nil {
			return bad
		}
		if size += sizes[child]; size > maxNodes {
			return child
		}
	}
	sizes[n] = size
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
