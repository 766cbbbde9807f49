package main

import (
	"context"
	"errors"
	"syscall"
	"time"
)

const (
	// These set the lasting proxy's ports, and its stub's, apart from the others'.
	warmPorts, warmStubPort = 10, 20
	// coldStart is how many times longer the first warm-up is.
	coldStart = 6
)

// warmJVM is a proxy that lasts for the whole run, as on one core it takes
// half a minute to compile its code. Between its samples it is stopped.
type warmJVM struct {
	proxy *process
	load  string // the last that it served
}

func (b *bench) sampleWarm(ctx context.Context, l load, c contender) (sample, error) {
	st, err := b.setUp(l, c, b.ports+warmStubPort)
	if err != nil {
		return sample{}, err
	}
	defer st.close()
	st.ports += warmPorts
	var warmUp time.Duration
	if b.warm.load != l.name {
		b.warm.load, warmUp = l.name, b.jvmWarmup
	}
	if b.warm.proxy == nil {
		warmUp *= coldStart
		if b.warm.proxy, _, err = b.start(ctx, c, st.route); err != nil {
			return sample{}, err
		}
	}
	st.proxy, st.bootstrap = b.warm.proxy, st.listen()
	err = errors.Join(st.proxy.Signal(syscall.SIGCONT), resetPeakRSS(st.proxy.PID()))
	// Whole samples are thrown away, as connections that come and go have code compiled anew.
	var s sample
	for end := time.Now().Add(warmUp); err == nil && (s.requests == 0 || time.Now().Before(end)); {
		s, err = st.sample(ctx, b.options)
	}
	if err = errors.Join(err, st.proxy.Signal(syscall.SIGSTOP)); err != nil {
		b.warm = warmJVM{}
		return sample{}, st.proxy.stop(err)
	}
	return s, nil
}
