package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/server"
)

const trialPatience = 5 * time.Second

var errNoAnswer = fmt.Errorf("no answer within %s; check the address, and any firewall on the way", trialPatience)

// trial is one thing that check --connect tried.
type trial struct {
	Cluster string `json:"cluster,omitempty"`
	What    string `json:"what"`
	Problem string `json:"problem,omitempty"`

	try func(context.Context) error
}

// tryAll does what serve would: it reaches every broker, under every login, and binds every port.
func tryAll(ctx context.Context, cfg *config.Config) ([]trial, error) {
	r, err := connect(cfg)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var trials []trial
	for i, c := range r.Clusters() {
		trials = append(trials, clusterTrials(c, cfg.Clusters[i].Bootstrap, r.OwnLogins(c.ID))...)
	}
	patient, cancel := context.WithTimeoutCause(ctx, trialPatience, errNoAnswer)
	defer cancel()
	var trying sync.WaitGroup
	for i := range trials {
		trying.Go(func() { trials[i].Problem = advise(trials[i].try(patient)) })
	}
	trying.Wait()

	return slices.Concat(trials, tried("distinct clusters", r.Mistakes()), tried("weaver's ports", server.CheckPorts(ctx, cfg, r.Clusters()))), nil
}

// tried makes a trial of each of the problems that are joined in err, or one that passed.
func tried(what string, err error) (trials []trial) {
	for problem := range strings.SplitSeq(advise(err), "\n") {
		trials = append(trials, trial{What: what, Problem: problem})
	}
	return trials
}

func failedTrials(trials []trial) error {
	var failures []error
	for _, t := range trials {
		if t.Problem != "" {
			failures = append(failures, errors.New(printable(either(t.Cluster == "", "", "cluster "+t.Cluster+", ")+t.What+": "+t.Problem)))
		}
	}
	return errors.Join(failures...)
}

func clusterTrials(c *backend.Cluster, bootstrap []string, logins map[string]*backend.Access) (trials []trial) {
	add := func(what string, try func(context.Context) error) {
		trials = append(trials, trial{Cluster: c.Name, What: what, try: try})
	}
	reach := func(access *backend.Access, address string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := access.At(ctx, address, new(backend.OwnClientID), backend.NewMetadataRequest())
			return err
		}
	}
	state := c.State()
	if errors.Is(state.Err, backend.ErrMistaken) {
		return nil // Router.Mistakes has it
	}
	if state.Err != nil {
		add("bootstrap", func(context.Context) error { return state.Err })
		return trials
	}
	for _, address := range bootstrap {
		add("bootstrap "+address, reach(c.Default, address))
	}
	// A cluster often answers at its bootstrap address, and then advertises names that only its own network knows.
	for _, b := range state.Brokers {
		address := backend.JoinAddress(b.Host, b.Port)
		add(fmt.Sprintf("broker %d, advertised as %s", b.NodeID, address), reach(c.Default, address))
	}
	for _, view := range slices.Sorted(maps.Keys(logins)) {
		add("the login of view "+view, func(ctx context.Context) error {
			_, err := logins[view].Read(ctx, new(backend.OwnClientID), backend.NewMetadataRequest())
			return err
		})
	}
	return trials
}

// advise words a failure to reach a broker. Those of TLS and of logins come with their advice.
func advise(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("DNS does not resolve %s (%s); correct the name, or run weaver where it resolves", lookup.Name, lookup.Err)
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, syscall.ECONNREFUSED):
		return err.Error() + "; check the port, and that the broker is running"
	case errors.Is(err, backend.UnsupportedError{Key: kmsg.Metadata}):
		return err.Error() + "; this may be a controller's port, so use the one that clients use"
	}
	return err.Error()
}
