package main

import (
	"context"
	"crypto/tls"
	"errors"
	"runtime"
	"time"
)

// A stage is a load's stubs, with one contender in front of them.
type stage struct {
	route
	entrance
	contender contender
	stubs     []*stub // the load's own comes first
	proxy     *process
	launched  time.Time
}

// setUp starts the stubs, and leaves the proxy to the caller. With port 0, the load's stub takes any.
func (b *bench) setUp(l load, c contender, port int) (*stage, error) {
	if c.command == nil && l.usesTLS() {
		l.clientTLS, l.clusterTLS = true, true // direct has one hop, which is both sides
	}
	st := &stage{contender: c}
	var stubTLS *tls.Config
	if l.clientTLS {
		st.tls = b.certs.client
	}
	if l.clusterTLS {
		stubTLS = b.certs.server
	}
	if l.renamed && c.renames {
		st.topicPrefix = renamedPrefix
	}
	own, err := startStubAt(port, l, stubTLS)
	if err != nil {
		return nil, err
	}
	others, err := l.scale.start()
	st.route, st.stubs = b.route(l, own.address()), append([]*stub{own}, others...)
	for _, other := range others {
		st.others = append(st.others, other.address())
	}
	if st.launched = time.Now(); err != nil {
		st.close()
		return nil, err
	}
	return st, nil
}

func (st *stage) close() {
	for _, s := range st.stubs {
		s.close()
	}
}

func (st *stage) sample(ctx context.Context, o options) (_ sample, err error) {
	if st.operation != nil {
		step := func() error { return st.operation(ctx, runningWeaver{st.route, st.contender.binary, st.proxy}) }
		return st.proxy.during(func() (sample, error) { return timeSteps(ctx, o.duration, step) })
	}
	d, err := connect(ctx, st.stubs[0], st.entrance)
	if err != nil {
		return sample{}, err
	}
	defer d.close()
	if st.listings {
		// Without weaver the listings go straight to their stub, which shows what they cost the load itself.
		from := st.others[0]
		if st.contender.binary != "" {
			from = st.bootstrap
		}
		listing, stop := context.WithCancel(ctx)
		listed := make(chan error)
		go func() { listed <- listAllTopics(listing, from, st.scale.topics) }()
		defer func() { stop(); err = errors.Join(err, <-listed) }()
	}
	switch st.table {
	case start:
		return st.proxy.during(func() (sample, error) {
			s, err := d.run(ctx, 0)
			s.seconds = time.Since(st.launched).Seconds()
			return s, err
		})
	case memory:
		return st.proxy.during(func() (sample, error) {
			defer time.Sleep(o.settle) // the clients stay connected, and idle
			return d.run(ctx, 0)
		})
	}
	if _, err := d.run(ctx, o.warmup); err != nil {
		return sample{}, err
	}
	runtime.GC()
	return st.proxy.during(func() (sample, error) { return d.run(ctx, o.duration) })
}
