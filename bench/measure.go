package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"
)

const loopback = "127.0.0.1"

// A sample is one run of one load through one contender.
type sample struct {
	seconds, requests, bytes float64
	p50, p99                 time.Duration
	usage
}

// A result holds a load's samples by contender, one for each round.
type result struct {
	load    load
	samples map[string][]sample
	err     error
}

// A bench is what all measurements of a run share.
type bench struct {
	options
	contenders []contender
	dir        string
	certs      *certs
	ports      int
	kafka      *kafka // started for the first load that needs it
	warm       warmJVM
	onProxyCPU []string // goes before a proxy's command; empty without taskset
}

// pin keeps this process, and so the load and the broker, off the proxy's core.
func (b *bench) pin(ctx context.Context) error {
	if _, err := exec.LookPath("taskset"); err != nil {
		log.Print("taskset is not installed, so nothing is pinned")
		return nil
	}
	output, err := exec.CommandContext(ctx, "taskset", "-a", "-c", "-p", strconv.Itoa(b.loadCPU), strconv.Itoa(os.Getpid())).CombinedOutput()
	if err != nil {
		return fmt.Errorf("--load-cpu %d: %w: %s", b.loadCPU, err, output)
	}
	runtime.GOMAXPROCS(1)
	b.onProxyCPU = []string{"taskset", "-c", strconv.Itoa(b.proxyCPU)}
	return nil
}

// measure runs the contenders in turn, each round starting one further on, so
// that neither drift nor going first favours any of them.
func (b *bench) measure(ctx context.Context, l load) result {
	r := result{load: l, samples: map[string][]sample{}}
	take := b.sampleStub
	if l.tool != nil {
		take = b.sampleKafka
		if b.kafka == nil {
			if b.kafka, r.err = startKafka(ctx, b.dir, b.ports, b.options); r.err != nil {
				r.err = fmt.Errorf("%s: starting Kafka: %w", l.name, r.err)
				return r
			}
		}
	}
	if l.warmUp != nil {
		if err := l.warmUp(ctx, b.kafka, l.name); err != nil {
			return result{load: l, err: fmt.Errorf("%s: warming Kafka up: %w", l.name, err)}
		}
	}
	for round := range b.rounds {
		for i := range b.contenders {
			c := b.contenders[(round+i)%len(b.contenders)]
			if !c.takes(l) {
				continue // the report says so
			}
			s, err := take(ctx, l, c)
			if err != nil {
				return result{load: l, err: fmt.Errorf("%s through %s: %w", l.name, c.name, err)}
			}
			r.samples[c.name] = append(r.samples[c.name], s)
		}
	}
	return r
}

func (b *bench) route(l load, upstream string) route {
	return route{load: l, dir: b.dir, certs: b.certs, ports: b.ports, upstream: upstream}
}

// start returns the address for clients.
func (b *bench) start(ctx context.Context, c contender, r route) (*process, string, error) {
	if c.command == nil {
		return nil, r.upstream, nil
	}
	command, err := c.command(r)
	if err != nil {
		return nil, "", err
	}
	p, err := startProcess(ctx, slices.Concat(b.onProxyCPU, command), r.listen(), filepath.Join(b.dir, strconv.Itoa(r.ports)+".log"))
	return p, r.listen(), err
}

// sampleStub gives every sample a new proxy, so that its memory is this load's alone.
func (b *bench) sampleStub(ctx context.Context, l load, c contender) (sample, error) {
	if c.jvm && l.table != memory {
		return b.sampleWarm(ctx, l, c)
	}
	st, err := b.setUp(l, c, 0)
	if err != nil {
		return sample{}, err
	}
	defer st.close()
	if st.proxy, st.bootstrap, err = b.start(ctx, c, st.route); err != nil {
		return sample{}, err
	}
	s, err := st.sample(ctx, b.options)
	return s, st.proxy.stop(err)
}
