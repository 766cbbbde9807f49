package main

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

func TestCatalogCommands(t *testing.T) {
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments-v2", "secrets"))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/catalog", RequireExplicitExec: true, UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("LONDON", strings.Join(london.ListenAddrs(), ","))
			env.Setenv("TOKYO", strings.Join(tokyo.ListenAddrs(), ","))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"stop-tokyo": func(*testscript.TestScript, bool, []string) { tokyo.Stop() },
		},
	})
}
