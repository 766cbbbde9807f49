package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// An entrance is how a load reaches the stub.
type entrance struct {
	bootstrap   string
	tls         *tls.Config
	topicPrefix string // what a renaming proxy puts before the stub's names
}

// A driver holds a load's open connections.
type driver struct {
	stub    *stub
	call    *call
	clients []*client
}

// connect finds the topics and their leader through Metadata and opens the load's connections.
func connect(ctx context.Context, s *stub, e entrance) (*driver, error) {
	l := s.load
	names := make([]string, l.topics)
	for i := range names {
		names[i] = e.topicPrefix + topicName(i)
	}
	if l.api == kmsg.Metadata && !l.allTopics {
		names = names[:1]
	}

	first, err := dial(ctx, e.bootstrap, e.tls, l)
	if err != nil {
		return nil, err
	}
	defer first.close()
	var found layout
	d := &driver{stub: s, call: metadataCall(l, names, &found)}
	d.call.decodeEachTime = true // as a client would, since it is timed against direct
	if err := first.do(d.call); err != nil {
		return nil, err
	}

	// As a real client would, it falls back on names for a proxy that knows no Produce by ID.
	l.renamed = l.renamed || l.api == kmsg.Produce && !first.producesByID
	topics := make([]topicRef, len(names))
	for i, name := range names {
		topics[i] = topicRef{id: found.ids[name]}
		if l.renamed {
			topics[i] = topicRef{name: name}
		}
	}
	if l.api == kmsg.Produce {
		d.call = produceCall(l, topics, s.batch)
	}
	if l.api == kmsg.Fetch {
		d.call = fetchCall(l, topics, s.batch)
	}

	// A byte relay passes the stub's own address on, and following it would bypass the relay.
	if found.leader == s.address() {
		found.leader = e.bootstrap
	}
	for range l.connections {
		c, err := dial(ctx, found.leader, e.tls, l)
		if err != nil {
			d.close()
			return nil, fmt.Errorf("connection %d: %w", len(d.clients)+1, err)
		}
		d.clients = append(d.clients, c)
	}
	return d, nil
}

func (d *driver) close() {
	for _, c := range d.clients {
		c.close()
	}
}

// run repeats the call on every connection, at least once, until the time is up
// and the last responses are in.
func (d *driver) run(ctx context.Context, duration time.Duration) (sample, error) {
	answeredBefore := d.stub.answered.Load()
	steps := make([]func() error, len(d.clients))
	for i, c := range d.clients {
		c.finishBy(time.Now().Add(duration))
		steps[i] = func() error { return c.do(d.call) }
	}
	s, err := timeSteps(ctx, duration, steps...)
	if err != nil {
		return sample{}, err
	}
	l := d.stub.load
	if l.api == kmsg.Metadata {
		return s, nil
	}
	s.bytes = s.requests * float64(l.topics*l.partitions*len(d.stub.batch))
	return s, sameCount("requests at the stub", int(d.stub.answered.Load()-answeredBefore), int(s.requests))
}

// timeSteps repeats each step on its own goroutine, at least once, until the time is up.
func timeSteps(ctx context.Context, duration time.Duration, steps ...func() error) (sample, error) {
	took := make([][]time.Duration, len(steps))
	start := time.Now()
	end := start.Add(duration)
	group, ctx := errgroup.WithContext(ctx)
	for i, step := range steps {
		group.Go(func() error {
			for ctx.Err() == nil {
				sent := time.Now()
				if err := step(); err != nil {
					return err
				}
				now := time.Now()
				took[i] = append(took[i], now.Sub(sent))
				if !now.Before(end) {
					return nil
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	s := sample{seconds: time.Since(start).Seconds()}
	if all := slices.Concat(took...); len(all) > 0 {
		slices.Sort(all)
		s.requests = float64(len(all))
		s.p50, s.p99 = all[len(all)/2], all[len(all)*99/100]
	}
	return s, err
}
