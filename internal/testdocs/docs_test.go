// Package testdocs checks that the manual holds together.
package testdocs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`) // one with a colon leaves the repository
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	makeTarget  = regexp.MustCompile(`(?m)^([a-z-]+):`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func prose(t *testing.T, page string) string { return codeBlock.ReplaceAllString(read(t, page), "") }

func pages(t *testing.T, pattern string) []string {
	found, err := filepath.Glob(pattern)
	if len(found) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return found
}

// anchors are a page's headings, as GitHub writes them in links.
func anchors(t *testing.T, page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	t.Chdir("../..")
	for _, page := range slices.Concat(pages(t, "*.md"), pages(t, "*/*.md"), pages(t, "interop/*/*.md")) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	t.Chdir("../..")
	for _, page := range pages(t, "docs/*.md") {
		if !strings.Contains(read(t, "README.md"), "]("+page+") |") {
			t.Errorf("the README's table lacks %s", page)
		}
	}
}

func TestEveryMakeTargetIsDescribed(t *testing.T) {
	t.Chdir("../..")
	for _, match := range makeTarget.FindAllStringSubmatch(read(t, "Makefile"), -1) {
		if !strings.Contains(read(t, "docs/testing.md"), "| `make "+match[1]+"`") {
			t.Errorf("the table in docs/testing.md lacks make %s", match[1])
		}
	}
}
