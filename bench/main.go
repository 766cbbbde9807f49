// Command bench measures weaver, a direct connection and other proxies under
// the same loads, in one interleaved run. README.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/topic-weaver/weaver/internal/testport"
)

const defaultContenders = direct + "," + weaver + "," + haproxy + "," + haproxyTuned + "," + haproxyCopying + "," + kroxylicious

type options struct {
	loads, skip              string
	list                     bool
	contenders               string
	proxies                  []string
	weaver                   string
	rounds                   int
	duration, warmup, settle time.Duration
	jvmWarmup                time.Duration
	records                  int
	loadCPU, proxyCPU        int
	out                      string
}

func main() {
	log.SetFlags(0)
	var o options
	pflag.StringVar(&o.loads, "loads", ".*", "run the loads whose whole name matches this regular expression")
	pflag.StringVar(&o.skip, "skip", "", "leave out the loads whose whole name matches this one")
	pflag.BoolVar(&o.list, "list", false, "print the loads' names and run nothing")
	pflag.StringVar(&o.contenders, "contenders", defaultContenders, "the built-in contenders to run")
	pflag.StringArrayVar(&o.proxies, "proxy", nil, "add `NAME=COMMAND`, a shell command that relays $LISTEN to $UPSTREAM; may be repeated")
	pflag.StringVar(&o.weaver, "weaver", "", "the weaver binary (default: build ./cmd/weaver)")
	pflag.IntVar(&o.rounds, "rounds", 5, "samples of each load through each contender")
	pflag.DurationVar(&o.duration, "duration", 300*time.Millisecond, "length of a sample on the stub")
	pflag.DurationVar(&o.warmup, "warmup", 50*time.Millisecond, "unmeasured load before a sample on the stub")
	pflag.DurationVar(&o.jvmWarmup, "jvm-warmup", 5*time.Second, "unmeasured load for a JVM, before the first sample of each load")
	pflag.DurationVar(&o.settle, "settle", 3*time.Second, "how long clients idle before memory is read")
	pflag.IntVar(&o.records, "records", 300_000, "records of 1 KiB in a sample on real Kafka")
	pflag.IntVar(&o.loadCPU, "load-cpu", 0, "core for the load and the broker")
	pflag.IntVar(&o.proxyCPU, "proxy-cpu", 1, "core for the proxy")
	pflag.StringVar(&o.out, "out", filepath.Join("bench", "out"), "directory for results.md and results.svg")
	pflag.Parse()
	if pflag.NArg() > 0 {
		log.Fatalf("bench: unexpected argument %q; choose loads with --loads", pflag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatalf("bench: %v", err)
	}
}

func run(ctx context.Context, o options) error {
	if o.rounds < 1 || o.duration <= 0 || o.records < 1 {
		return errors.New("--rounds, --duration and --records must be above zero")
	}
	loads, err := selectLoads(o.loads, o.skip)
	if err != nil {
		return err
	}
	if o.list {
		for _, l := range loads {
			fmt.Println(l.name)
		}
		return nil
	}
	if err := os.MkdirAll(o.out, 0o750); err != nil {
		return err
	}

	b := &bench{options: o}
	if b.dir, err = os.MkdirTemp("", "weaver-bench"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()
	if b.contenders, err = findContenders(ctx, o, b.dir); err != nil {
		return err
	}
	if b.certs, err = newCerts(b.dir); err != nil {
		return err
	}
	var release func()
	if b.ports, release, err = testport.Reserve(); err != nil {
		return err
	}
	defer release()
	defer func() { b.kafka.close(); _ = b.warm.proxy.stop(nil) }()
	if err := b.pin(ctx); err != nil {
		return err
	}

	var results []result
	failed := 0
	for i, l := range loads {
		log.Printf("[%d/%d] %s", i+1, len(loads), l.name)
		r := b.measure(ctx, l)
		if ctx.Err() != nil {
			break
		}
		if r.err != nil {
			log.Print(r.err)
			failed++
		}
		results = append(results, r)
	}

	report := b.markdown(results)
	fmt.Print(report)
	err = errors.Join(context.Cause(ctx),
		os.WriteFile(filepath.Join(o.out, "results.md"), []byte(report), 0o600),
		b.plot(results, filepath.Join(o.out, "results.svg")))
	if failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d loads failed", failed, len(loads)))
	}
	return err
}
