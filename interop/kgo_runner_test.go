//go:build interop && slow

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

const kgoPackage = "github.com/twmb/franz-go/pkg/kgo"

// kgoSettings fit the suite to the rig's clusters, and are the same in every run.
// The environment overrides them.
var kgoSettings = []string{
	"KGO_TEST_RF=1",
	"KGO_TEST_SCRAM=" + kgoUser + ":" + kgoPassword,
}

// Verdicts, beside go test's PASS and SKIP.
const (
	kgoFailed  = "FAIL"
	kgoRefused = "refused"
)

var (
	kgoTestFunc    = regexp.MustCompile(`(?ms)^func (Test\w+)\(.*?^}`)
	kgoUsesSeeds   = regexp.MustCompile(`\b(newTestClient\(|adm\(\)|tmp\w*Topic|scramSeeds|oauthSeeds)`)
	kgoVerdictLine = regexp.MustCompile(`--- (PASS|FAIL|SKIP): (\S+)`)
)

// kgoSuite is the test binary of franz-go's client, at the version in go.mod.
type kgoSuite struct {
	binary string
	tests  []string
}

// kgoResults has an entry for each test and subtest.
type kgoResults map[string]kgoResult

type kgoResult struct{ verdict, log string }

// buildKgoSuite picks the tests that talk to the brokers they are given. The
// rest never reach weaver, and some of them dial fixed ports.
func buildKgoSuite(t *testing.T, only *regexp.Regexp) kgoSuite {
	s := kgoSuite{binary: filepath.Join(t.TempDir(), "kgo.test")}
	output(t, kafkarig.Command(t.Context(), "go", "test", "-c", "-vet=off", "-o", s.binary, kgoPackage))

	dir := output(t, kafkarig.Command(t.Context(), "go", "list", "-f", "{{.Dir}}", kgoPackage))
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(dir), "*_test.go"))
	must(t, err)
	for _, file := range files {
		for _, test := range kgoTestFunc.FindAllStringSubmatch(readText(t, file), -1) {
			if source, name := test[0], test[1]; kgoUsesSeeds.MatchString(source) && only.MatchString(name) {
				s.tests = append(s.tests, name)
			}
		}
	}
	if len(s.tests) == 0 {
		t.Fatalf("no integration test of %s matches %q", kgoPackage, only)
	}
	return s
}

// run gives each test a process of its own, as one that fails may panic, or
// leave its clients running. Their output goes to dir.
func (s kgoSuite) run(t *testing.T, dir, seeds, loginSeeds string, refused map[string]*regexp.Regexp) kgoResults {
	must(t, os.MkdirAll(dir, 0o755))
	env := slices.Concat(kgoSettings, os.Environ(), []string{"KGO_SEEDS=" + seeds, "KGO_TEST_SCRAM_SEEDS=" + loginSeeds, "KGO_TEST_OAUTH_SEEDS="})
	var (
		mu      sync.Mutex
		results = kgoResults{}
		group   errgroup.Group
	)
	group.SetLimit(4)
	for _, test := range s.tests {
		group.Go(func() error {
			log, start := filepath.Join(dir, test+".log"), time.Now()
			verdicts, err := s.runOne(t, test, env, log, refused[test])
			t.Logf("%s %s in %v", verdicts[test], test, time.Since(start).Round(time.Second))
			mu.Lock()
			defer mu.Unlock()
			for name, verdict := range verdicts {
				results[name] = kgoResult{verdict, log}
			}
			return err
		})
	}
	must(t, group.Wait())
	return results
}

// runOne returns the verdicts of a test and its subtests. It stops the test at
// the expected refusal, if any, after which it would wait for records for ever.
func (s kgoSuite) runOne(t *testing.T, test string, env []string, log string, refusal *regexp.Regexp) (map[string]string, error) {
	cmd := kafkarig.Command(t.Context(), s.binary, "-test.run=^"+test+"$", "-test.v=test2json", "-test.timeout=10m")
	cmd.Env = env
	if test == "TestGroupSimple" {
		// It skips KIP-848 until something in the process has asked the broker for its versions.
		cmd.Args = append(cmd.Args, "-test.count=2")
	}
	process, err := kafkarig.Spawn(cmd, log)
	if err != nil {
		return nil, err
	}
	defer process.Kill()

	for refusal != nil {
		exited := process.Exited()
		text, err := os.ReadFile(log)
		if err != nil {
			return nil, err
		}
		if refusal.Match(text) {
			return map[string]string{test: kgoRefused}, nil
		}
		if exited {
			break
		}
		time.Sleep(250 * time.Millisecond)
	}

	exit := process.Wait(t.Context())
	text, err := os.ReadFile(log)
	verdicts := map[string]string{}
	for _, line := range kgoVerdictLine.FindAllStringSubmatch(string(text), -1) {
		verdicts[line[2]] = line[1]
	}
	if exit != nil || verdicts[test] == "" {
		verdicts[test] = kgoFailed
	}
	return verdicts, err
}
