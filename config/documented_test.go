package config_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/topic-weaver/weaver/config"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```")
	variable  = regexp.MustCompile(`\$\{(\w+)\}`)
	ownKey    = regexp.MustCompile(`(?m)^(clusters|listeners|topics|groups|transactions|views|users|oauth|catalog|limits|http|snapshot|operator):`)
	alertRule = regexp.MustCompile(`(?m)^[ -]*expr:`) // Prometheus rules start with groups: too
)

// A snippet in a page is completed with those of these sections that it lacks.
var assumed = map[string]string{
	"clusters": "{london: {id: 1, bootstrap: 'a:9092'}, tokyo: {id: 2, bootstrap: 'b:9092'}}",
	"users":    "{dashboard: {password: x}}",
	"oauth":    "{issuer: 'https://login.example.com', audience: kafka}",
}

func TestEveryConfigInTheDocsAndExamplesLoads(t *testing.T) {
	t.Chdir("..")
	found := 0
	check := func(name, text string, snippet bool) {
		for _, text := range configsIn(text) {
			found++
			t.Run(name, func(t *testing.T) { loadDocumented(t, name, text, snippet) })
		}
	}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(path, "/")
		extension := filepath.Ext(path)
		if err != nil || top != "README.md" && top != "docs" && top != "examples" || extension != ".md" && extension != ".yaml" && extension != ".yml" {
			return err
		}
		data, err := os.ReadFile(path)
		text := string(data)
		if extension != ".md" {
			check(path, text, false)
		}
		for _, at := range yamlBlock.FindAllStringSubmatchIndex(text, -1) {
			// Blank lines in front make a fault's line that of the page.
			check(path, strings.Repeat("\n", strings.Count(text[:at[2]], "\n"))+text[at[2]:at[3]], true)
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d configs: %v", found, err)
	}
}

// configsIn returns the text if it is a config, or else those that it embeds, as a ConfigMap does.
func configsIn(text string) (configs []string) {
	if ownKey.MatchString(text) && !alertRule.MatchString(text) {
		return []string{text}
	}
	var walk func(*yaml.Node)
	walk = func(n *yaml.Node) {
		if n.Style == yaml.LiteralStyle {
			configs = append(configs, configsIn(n.Value)...)
		}
		for _, child := range n.Content {
			walk(child)
		}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if decoder.Decode(&doc) != nil {
			return configs
		}
		walk(&doc)
	}
}

func loadDocumented(t *testing.T, name, text string, snippet bool) {
	for _, match := range variable.FindAllStringSubmatch(text, -1) {
		value := strings.ToLower(match[1])
		if strings.Contains(value, "bootstrap") {
			value += ":9092"
		}
		t.Setenv(match[1], value)
	}
	for key, section := range assumed {
		if snippet && !strings.Contains("\n"+text, "\n"+key+":") {
			text += fmt.Sprintf("\n%s: %s", key, section)
		}
	}
	if _, err := config.Parse(name, []byte(text)); err != nil {
		t.Error(err)
	}
}
