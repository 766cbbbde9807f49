package config_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/topic-weaver/weaver/config"
)

const completeConfig = `clusters:
  london: {id: 1, bootstrap: "kafka-a:9092"}
topics:
  - name: "logs-*"
    cluster: london
  - name: audit
    cluster: london
    allow:
      - read
  - name: secret
    allow: []
groups:
  - name: billing
    cluster: london
    group: billing-2
`

// A cut that loads and changes the config must be detected, whatever was edited before it.
func TestEveryCutOfAnEditedConfigIsTruncated(t *testing.T) {
	withoutGroups, _, _ := strings.Cut(completeConfig, "groups:")
	for _, previous := range []string{completeConfig, withoutGroups} {
		for _, edit := range [][2]string{
			{"", ""},
			{"clusters:", "# a comment\nclusters:"},
			{"kafka-a", "kafka-b"},
			{"  - name: audit", "  - {name: a, cluster: london}\n  - {name: b, cluster: london}\n  - name: audit"},
			{"  - name: secret", "  - name: other\n    allow: []\n  - name: secret"},
		} {
			edited := strings.Replace(previous, edit[0], edit[1], 1)
			complete, err := config.Parse("weaver.yaml", []byte(edited))
			if err != nil || config.IsTruncated([]byte(previous), []byte(edited)) {
				t.Fatalf("the complete file is rejected, with error %v:\n%s", err, edited)
			}
			for length := range len(edited) {
				cut := []byte(edited[:length])
				if cfg, err := config.Parse("weaver.yaml", cut); err == nil && !reflect.DeepEqual(cfg, complete) && !config.IsTruncated([]byte(previous), cut) {
					t.Errorf("this is not detected:\n%s", cut)
				}
			}
		}
	}
}

func TestOrdinaryEditsAreNotTruncated(t *testing.T) {
	for name, edit := range map[string][2]string{
		"a rule is removed from the middle": {"  - name: audit\n    cluster: london\n    allow:\n      - read\n", ""},
		"a hidden topic is shown":           {"  - name: secret\n    allow: []\n", ""},
		"the last rule is renamed":          {"name: billing", "name: shipping"},
		"the last value is shortened":       {"billing-2", "billing"},
		"a rule is appended":                {"billing-2\n", "billing-2\n  - {name: other, cluster: london}\n"},
		"a key is appended":                 {"billing-2\n", "billing-2\noperator: true"},
		"the final newline is removed":      {"billing-2\n", "billing-2"},
		"lines end in CRLF":                 {"\n", "\r\n"},
	} {
		if config.IsTruncated([]byte(completeConfig), []byte(strings.ReplaceAll(completeConfig, edit[0], edit[1]))) {
			t.Errorf("%s: the file counts as truncated", name)
		}
	}
}

func FuzzIsTruncated(f *testing.F) {
	f.Add([]byte(completeConfig), []byte("a: &x [b]\ngroups:\n- *x\n- - c"))
	f.Fuzz(func(t *testing.T, previous, current []byte) {
		config.IsTruncated(previous, current) // it must not panic
		if config.IsTruncated(current, current) {
			t.Error("a file lacks its own end")
		}
	})
}
