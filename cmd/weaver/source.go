package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/topic-weaver/weaver/config"
)

// configSource is where a command gets its config: a file, or flags in its place.
type configSource struct {
	path  string // empty in the form without a file
	flags config.Flags

	withoutFile *pflag.FlagSet
}

// addConfigFlags gives a command and its subcommands --config, and --cluster with its companions.
func addConfigFlags(cmd *cobra.Command) *configSource {
	s := &configSource{}
	s.withoutFile = listenerFlags(&s.flags)
	s.withoutFile.StringArrayVar(&s.flags.Clusters, "cluster", nil, "a cluster as `name[:id]=host:port`, in place of a file; repeat it for each")
	cmd.PersistentFlags().AddFlagSet(s.withoutFile)
	cmd.PersistentFlags().StringVarP(&s.path, "config", "c", "", "the config `file`")
	cobra.CheckErr(cmd.MarkPersistentFlagFilename("config", "yaml", "yml"))
	return s
}

// listenerFlags are the flags that say where weaver listens. Their defaults are what into holds.
func listenerFlags(into *config.Flags) *pflag.FlagSet {
	set := pflag.NewFlagSet("listener", pflag.ContinueOnError)
	set.StringVar(&into.Listen, "listen", cmp.Or(into.Listen, config.DefaultAddress), "the bootstrap `address` for clients")
	set.StringVar(&into.Advertise, "advertise", into.Advertise, "the `host` that clients are told (default: that of --listen)")
	set.IntVar(&into.BrokerPorts, "broker-ports", cmp.Or(into.BrokerPorts, config.DefaultBrokerPorts), "a broker's port is this `base` + 100 * cluster id + broker ID % 100")
	set.StringVar(&into.HTTP, "http", into.HTTP, "the `address` for metrics, health checks and the status page, or off")
	set.BoolVar(&into.Anonymous, "anonymous", into.Anonymous, "let clients in without a login on an address other than loopback")
	return set
}

func (s *configSource) load() (*config.Config, error) { return s.loadWith(config.Load) }

func (s *configSource) loadWith(loadFile func(path string) (*config.Config, error)) (*config.Config, error) {
	if s.path == "" {
		if len(s.flags.Clusters) == 0 {
			return nil, errors.New("name the clusters with --config weaver.yaml, or with --cluster london=kafka-a:9092")
		}
		return config.FromFlags(s.flags)
	}
	var conflicts []error
	s.withoutFile.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			conflicts = append(conflicts, fmt.Errorf("--%s cannot be used with --config; set it in %s", f.Name, s.path))
		}
	})
	if conflicts != nil {
		return nil, errors.Join(conflicts...)
	}
	return loadFile(s.path)
}
