package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/configwatch"
	"github.com/topic-weaver/weaver/internal/logqueue"
	"github.com/topic-weaver/weaver/internal/server"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the clusters as one",
		Long: `Serve the clusters as one, until interrupted. The config is reloaded when its
file changes, and on SIGHUP.

With --cluster in place of a file, clients see every topic of every cluster
under its own name.`,
		Example: "  weaver serve --config weaver.yaml\n  weaver serve --cluster london=kafka-a:9092 --cluster tokyo=kafka-b:9092",
		Args:    arguments(0, 0),
	}
	source, logs := addConfigFlags(cmd), addLogFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log := logs.logger()
		load, started := config.Load, func(*server.Server) {}
		if source.path != "" {
			watcher := configwatch.New(source.path, log)
			load = func(string) (*config.Config, error) { return watcher.LoadInitial() }
			started = func(running *server.Server) { go watcher.Run(cmd.Context(), running.Reload) }
		}
		cfg, err := source.loadWith(load)
		if err != nil {
			return err
		}
		return serve(cmd, cfg, log, started)
	}
	return cmd
}

// serve runs weaver until a signal ends it. It calls started after the banner.
// Neither standard output nor standard error can block it or end it.
func serve(cmd *cobra.Command, cfg *config.Config, log *zap.Logger, started func(*server.Server)) error {
	stdout := logqueue.New(cmd.OutOrStdout())
	cmd.SetOut(stdout)
	err := runServer(cmd, cfg, log, started)
	_ = flushQueue(stdout)
	return errors.Join(err, closeLog(log, cfg.Snapshot))
}

func runServer(cmd *cobra.Command, cfg *config.Config, log *zap.Logger, started func(*server.Server)) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	for _, warning := range cfg.Warnings {
		log.Warn(warning.String())
	}
	setMemoryLimit(cmd.Context(), log, memlimit.FromCgroup)
	running, err := server.Start(cfg, log)
	if err != nil {
		return err
	}
	go tuneRuntime(cmd.Context())
	_ = flushQueue(logqueue.FromLogger(log)) // so that the banner follows the warnings on a terminal
	printBanner(cmd.OutOrStdout(), running)
	started(running)

	received := <-signals
	signal.Stop(signals) // a second signal ends it at once
	if received == syscall.SIGTERM {
		running.Drain()
	}
	log.Info("shutting down")
	return shutDown(running, log)
}

// exitTimeout bounds what follows limits.shutdown, which a stuck event loop would never finish.
const exitTimeout = 5 * time.Second

func shutDown(running *server.Server, log *zap.Logger) error {
	timeout := running.Router.Config().Limits.Shutdown
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	done := make(chan struct{})
	go func() {
		running.Shutdown(ctx)
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-time.After(timeout + exitTimeout):
		log.Error("the shutdown did not finish", zap.Duration("timeout", timeout+exitTimeout), zap.Error(running.Proxy.CheckLoops()))
		return exitStatus(1)
	}
}

func printBanner(w io.Writer, running *server.Server) {
	listeners := newTable("BOOTSTRAP", "PORTS TO PUBLISH")
	for _, l := range running.Listeners {
		listeners.add(bootstrapAddress(l), portRanges(append([]int{l.Bound.Port}, l.Ports()...)))
	}
	listeners.printSection(w)
	clusters := newTable("CLUSTER", "ID", "STATE")
	for _, c := range running.Router.Clusters() {
		state := c.State()
		summary := fmt.Sprintf("up, %d %s", len(state.Brokers), either(len(state.Brokers) == 1, "broker", "brokers"))
		if state.Err != nil {
			summary = "down, so its ports may open later: " + advise(state.Err)
		}
		clusters.add(c.Name, fmt.Sprint(c.ID), summary)
	}
	clusters.printSection(w)
	if running.HTTP != nil {
		pages := newTable("HTTP", "ADDRESS")
		if running.Router.Config().HTTP.StatusPage {
			pages.add("status page", fmt.Sprintf("http://%s/", running.HTTP))
		}
		pages.add("metrics", fmt.Sprintf("http://%s/metrics", running.HTTP))
		pages.printSection(w)
	}
}

// bootstrapAddress is what clients put in bootstrap.servers.
func bootstrapAddress(l *server.Listener) string {
	if l.BySNI() {
		return l.Bound.String()
	}
	return net.JoinHostPort(l.AdvertiseHost, strconv.Itoa(l.Bound.Port))
}

// portRanges writes runs of ports as 19100-19102.
func portRanges(ports []int) string {
	var ranges []string
	for len(ports) > 0 {
		n := 1
		for n < len(ports) && ports[n] == ports[0]+n {
			n++
		}
		ranges = append(ranges, strconv.Itoa(ports[0])+either(n > 1, "-"+strconv.Itoa(ports[n-1]), ""))
		ports = ports[n:]
	}
	return strings.Join(ranges, ", ")
}
