package config

import (
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound what clients and brokers can make weaver hold.
type Limits struct {
	ProduceBytes  int // one Produce request
	RequestBytes  int // any other request
	BufferedBytes int // all connections together
	Connections   int
	Idle          time.Duration
	Stall         time.Duration
	Login         time.Duration
	Shutdown      time.Duration
	Drain         time.Duration // between SIGTERM and the start of the shutdown
	DrainIsSet    bool          // the file sets Drain, so it applies even if nothing polls /readyz
}

// DefaultLimits are the limits of a file that sets none.
func DefaultLimits() Limits {
	return Limits{
		ProduceBytes:  100 << 20,
		RequestBytes:  8 << 20,
		BufferedBytes: 256 << 20,
		Connections:   20_000,
		Idle:          10 * time.Minute,
		Stall:         time.Minute,
		Login:         10 * time.Second,
		Shutdown:      20 * time.Second,
		// HAProxy's default checks take up to 6s to mark a server down, and Docker sends SIGKILL after 10s.
		Drain: 8 * time.Second,
	}
}

func readLimits(v value) Limits {
	l := DefaultLimits()
	if !v.given() {
		return l
	}
	f := v.fields("produce_bytes", "request_bytes", "buffered_bytes", "connections", "idle", "stall", "login", "shutdown", "drain")
	const maxFrame = math.MaxInt32
	l.ProduceBytes = f.get("produce_bytes").size(l.ProduceBytes, maxFrame)
	l.RequestBytes = f.get("request_bytes").size(l.RequestBytes, maxFrame)
	l.BufferedBytes = f.get("buffered_bytes").size(l.BufferedBytes, min(1<<40, math.MaxInt))
	l.Connections = f.get("connections").integer(l.Connections, 1, 10_000_000)
	l.Idle = f.get("idle").duration(l.Idle)
	l.Stall = f.get("stall").duration(l.Stall)
	l.Login = f.get("login").duration(l.Login)
	l.Shutdown = f.get("shutdown").duration(l.Shutdown)
	if drain := f.get("drain"); drain.given() {
		l.Drain, l.DrainIsSet = drain.durationOrZero(l.Drain), true
	}
	if largest := max(l.ProduceBytes, l.RequestBytes); l.BufferedBytes < largest {
		f.get("buffered_bytes").fault("buffered_bytes (%s) cannot hold one request of %s; raise it, or lower produce_bytes and request_bytes",
			humanize.IBytes(uint64(l.BufferedBytes)), humanize.IBytes(uint64(largest)))
	}
	return l
}

func (v value) size(fallback, high int) int {
	const low = 1 << 10
	text := v.text()
	if text == "" {
		return fallback
	}
	// A comma is a decimal point to some writers and a thousands mark to the library.
	n, err := humanize.ParseBytes(text)
	if err != nil || n < low || n > uint64(high) || strings.Contains(text, ",") {
		v.fault("%s must be a size such as 100MiB, from 1KiB and under %s, not %s", v.key, humanize.IBytes(uint64(high)), v.written())
		return fallback
	}
	return int(n)
}

func (v value) durationOrZero(fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(strings.ReplaceAll(v.text(), " ", "")); err == nil && d == 0 {
		return 0
	}
	return v.duration(fallback)
}

func (v value) duration(fallback time.Duration) time.Duration {
	text := v.text()
	if text == "" {
		return fallback
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d <= 0 {
		v.fault("%s must be a time above zero with its unit, such as 30s or 10m, not %s", v.key, v.written())
		return fallback
	}
	return d
}
