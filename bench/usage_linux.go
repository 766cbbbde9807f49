package main

import (
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func readUsage(pid int) (usage, error) {
	// The clock of clock_getcpuclockid(3) counts every thread, live or ended,
	// in nanoseconds, where /proc counts in ticks of 10 ms.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		return usage{}, fmt.Errorf("reading the proxy's CPU time: %w", err)
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	status, err := proc.NewStatus()
	return usage{cpu: time.Duration(cpu.Nano()), rss: float64(status.VmRSS), peakRSS: float64(status.VmHWM)}, err
}

// resetPeakRSS makes the peak what the process holds now.
func resetPeakRSS(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
}
