//go:build interop && slow

package interop

import "testing"

// WEAVER_FAULTS sets another fault count, so that runs with different values of WEAVER_SEED can share the work.
func TestNothingIsLostThroughAThousandFaults(t *testing.T) {
	runFaults(t, int(getEnvUint(t, "WEAVER_FAULTS", 1001)))
}
