package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/router"
)

// inspection holds the flags of the commands that show what a client would see.
type inspection struct {
	source *configSource
	user   string
	json   bool
}

func addInspectionFlags(cmd *cobra.Command) *inspection {
	in := &inspection{source: addConfigFlags(cmd)}
	cmd.PersistentFlags().StringVarP(&in.user, "user", "u", "", "see as this `identity`: a user, cert:SUBJECT, oauth:NAME or anonymous")
	cmd.PersistentFlags().BoolVar(&in.json, "json", false, "print JSON")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("user", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		cfg, err := in.source.load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(cfg.Users)), cobra.ShellCompDirectiveNoFileComp
	}))
	return in
}

func (in *inspection) load() (*config.Config, *config.View, error) {
	cfg, err := in.source.load()
	switch {
	case err != nil:
		return nil, nil, err
	case in.user != "":
		view, err := cfg.ViewFor(in.user)
		if like := cfg.UserLike(in.user); err != nil && like != "" && like != in.user {
			err = fmt.Errorf("unknown user %q; did you mean %q?", in.user, like)
		}
		return cfg, view, err
	case len(cfg.Views) > 1:
		return nil, nil, errors.New("the config has several views; say whose to show with --user: a name from users, cert:SUBJECT, oauth:NAME or anonymous")
	}
	return cfg, &cfg.Views[0], nil
}

// readOnly keeps a command that only looks from creating the catalogue's topic, as serve would.
func readOnly(cfg *config.Config) *config.Config {
	if cfg.Catalog != nil {
		cfg.Catalog.ReadOnly = true
	}
	return cfg
}

// connect reaches the clusters as serve does, but opens no port. Close the router afterwards.
func connect(cfg *config.Config) (*router.Router, error) {
	r, err := router.New(readOnly(cfg), nil, zap.NewNop())
	if err == nil {
		r.Start()
	}
	return r, err
}

// outages says why each cluster that is down is so.
func outages(r *router.Router) error {
	var problems []error
	for _, c := range r.Clusters() {
		if err := c.State().Err; err != nil {
			problems = append(problems, errors.New("cluster "+c.Name+": "+printable(advise(err))))
		}
	}
	return errors.Join(problems...)
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
