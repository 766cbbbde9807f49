//go:build interop

// Package interop runs weaver, as a process, in front of real Kafka clusters,
// and drives it with Kafka's own tools and clients. See docs/testing.md.
package interop

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// patience bounds every wait. It is long because it only matters on a failure.
const patience = 2 * time.Minute

var (
	// Every test shares these clusters, so none may stop their brokers, and all
	// names on them come from unique.
	london *kafkarig.Cluster // id 1; brokers 0, 1 and 2
	tokyo  *kafkarig.Cluster // id 2; broker 0, with a tiered store

	runDir string // lasts for the whole run
)

func TestMain(m *testing.M) {
	if err := runWithRig(m); err != nil {
		fmt.Fprintln(os.Stderr, "interop:", err)
		os.Exit(1)
	}
}

func runWithRig(m *testing.M) (err error) {
	if runDir, err = os.MkdirTemp("", "weaver-interop-"); err != nil {
		return err
	}
	defer os.RemoveAll(runDir)

	rig, err := kafkarig.Open(context.Background(), runDir)
	if err != nil {
		return err
	}
	defer rig.Close()
	london, tokyo = rig.London, rig.Tokyo
	m.Run()
	return nil
}

// startCluster starts a cluster that is the test's own, to stop, freeze or secure.
func startCluster(t testing.TB, o kafkarig.Options) *kafkarig.Cluster {
	t.Helper()
	c, err := kafkarig.StartCluster(t.Context(), t.TempDir(), o)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// unique returns a name that no other test or run has, such as orders-k3xq7b2m.
func unique(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:8])
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patiently returns a context that ends with the test, or when patience runs out.
func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// eventually calls check until it returns nil. Its last error is the failure.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// mustContain fails the test unless text holds each of the parts.
func mustContain(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}
