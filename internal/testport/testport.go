// Package testport hands out blocks of loopback ports to tests that run at the
// same time, in one process or in several. Asking the kernel for port 0 is not
// enough, as weaver derives its broker ports from one base port.
package testport

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Size is the number of ports in a block. The last one marks the block as
// taken, so the usable ports are base to base+Size-2.
const Size = 500

const (
	lowest = 10000
	limit  = 32000 // Linux takes the ports of outgoing connections from 32768 up

	// weaver's default broker ports are left to a weaver that is run by hand.
	defaultsFrom, defaultsTo = 19000, 20000
)

// Block reserves a block of free ports until the test ends, and returns the
// first. With that as broker_ports, clusters 1 to 4 fit in the block, and the
// first hundred ports are left for bootstrap addresses and other listeners.
func Block(t testing.TB) int {
	t.Helper()
	base, release, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return base
}

// Reserve is Block for commands. The block is held until release is called or
// the process ends.
func Reserve() (base int, release func(), err error) {
	// A random order keeps a block that was just released from being reused
	// while its last owner's clients are still reconnecting.
	for _, n := range rand.Perm((limit - lowest) / Size) {
		base := lowest + n*Size
		if base >= defaultsFrom && base < defaultsTo {
			continue
		}
		marker, err := listen(base + Size - 1)
		if err != nil {
			continue
		}
		if allFree(base) {
			return base, func() { _ = marker.Close() }, nil
		}
		_ = marker.Close()
	}
	return 0, nil, errors.New("testport: every block of ports is in use; run fewer tests at once")
}

// Addr returns the loopback address of a port.
func Addr(port int) string {
	return fmt.Sprintf("127.0.0.1:%d", port)
}

func allFree(base int) bool {
	for port := base; port < base+Size-1; port++ {
		l, err := listen(port)
		if err != nil {
			return false
		}
		_ = l.Close()
	}
	return true
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", Addr(port))
}
