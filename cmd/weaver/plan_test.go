package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

func TestPlan(t *testing.T) {
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders", "audit-1", "twin"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments-v2", "payments-v3", "twin"))
	stopped := testcluster.New(t, "stopped")
	stopped.Stop()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/plan", RequireExplicitExec: true, UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("LONDON", london.ListenAddrs()[0])
			env.Setenv("TOKYO", tokyo.ListenAddrs()[0])
			env.Setenv("STOPPED0", stopped.ListenAddrs()[0])
			env.Setenv("STOPPED1", stopped.ListenAddrs()[1])
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec(args[1], args[2:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want the exit status %s", err, args[0])
				}
			},
		},
	})
}
