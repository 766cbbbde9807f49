// Package version says which weaver this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker, for builds that are made without the repository's history.
var release string

// String is the release, or else what the Go toolchain made of the checkout.
func String() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(release, built, "(devel)")
}
