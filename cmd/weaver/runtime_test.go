package main

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

func TestSoftMemoryLimitFollowsTheCgroupUnlessGOMEMLIMITIsSet(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for variable, expected := range map[string]int64{"": 9 << 30, "off": math.MaxInt64} {
		t.Setenv("GOMEMLIMIT", variable)
		debug.SetMemoryLimit(math.MaxInt64)
		setMemoryLimit(t.Context(), zap.NewNop(), memlimit.Limit(10<<30))
		if actual := debug.SetMemoryLimit(-1); actual != expected {
			t.Errorf("with GOMEMLIMIT=%q the limit is %d, expected %d", variable, actual, expected)
		}
	}
}
