package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/catalog"
	"github.com/topic-weaver/weaver/topicmap"
)

const catalogPatience = time.Minute

func newCatalogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "catalog",
		Short: "List or change the names in the catalogue",
		Long: `List or change the names that rules with catalog: true look up.

These commands talk to the clusters, not to a running weaver. Every instance
follows the change. No topic is created or deleted, except that put creates
the catalogue's own if it is missing.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	source := addConfigFlags(cmd)
	cmd.AddCommand(
		&cobra.Command{
			Use:   "list",
			Short: "Print each name and its topic",
			Args:  arguments(0, 0),
			RunE:  withCatalog(source, listCatalog),
		},
		&cobra.Command{
			Use:     "put NAME CLUSTER [TOPIC]",
			Short:   "Give a topic a name, unless that name is in use",
			Example: "  weaver catalog --config weaver.yaml put payments tokyo payments-v2",
			Args:    arguments(2, 3),
			RunE:    withCatalog(source, putInCatalog),
		},
		&cobra.Command{
			Use:   "delete NAME",
			Short: "Remove a name, and keep its topic",
			Args:  arguments(1, 1),
			RunE:  withCatalog(source, deleteFromCatalog),
		},
	)
	return cmd
}

// withCatalog runs a command once the whole catalogue has been read.
func withCatalog(source *configSource, run func(context.Context, io.Writer, catalog.Editor, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := source.load()
		if err != nil {
			return err
		}
		if cfg.Catalog == nil {
			return fmt.Errorf("the config has no catalogue; add catalog: {cluster: %s} at its top level", cfg.Clusters[0].Name)
		}
		cluster, err := reachCluster(cfg, cfg.Catalog.Cluster)
		if err != nil {
			return err
		}
		defer cluster.Close()
		entries := catalog.New(cluster, cfg.Catalog.Topic, new(atomic.Uint64), zap.NewNop())
		entries.ReadOnly = cmd.Name() != "put"
		entries.Follow()
		defer entries.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), catalogPatience)
		defer cancel()
		if err := entries.Await(ctx); err != nil {
			return err
		}
		exists := func(ctx context.Context, t topicmap.Target) (bool, error) { return topicExists(ctx, cfg, t) }
		return run(ctx, cmd.OutOrStdout(), catalog.Editor{Catalog: entries, Config: cfg, Exists: exists}, args)
	}
}

func listCatalog(_ context.Context, out io.Writer, editor catalog.Editor, _ []string) error {
	t := newTable("NAME", "CLUSTER", "TOPIC")
	for _, entry := range editor.Entries() {
		if entry.Fault != nil {
			t.add(entry.Name, "", fmt.Sprintf("(unreadable: %v)", entry.Fault))
		} else {
			t.add(entry.Name, editor.Config.ClusterName(entry.Target.Cluster), entry.Target.Topic)
		}
	}
	_, err := fmt.Fprint(out, t)
	return err
}

func putInCatalog(ctx context.Context, out io.Writer, editor catalog.Editor, args []string) error {
	i := slices.IndexFunc(editor.Config.Clusters, func(c config.Cluster) bool { return c.Name == args[1] })
	if i < 0 {
		return fmt.Errorf("unknown cluster %q; use a name from the config's clusters, such as %s", args[1], editor.Config.Clusters[0].Name)
	}
	name, target := args[0], topicmap.Target{Cluster: editor.Config.Clusters[i].ID, Topic: args[0]}
	if len(args) > 2 {
		target.Topic = args[2]
	}
	if err := editor.Put(ctx, name, target); err != nil {
		return err
	}
	var note string
	if exists, err := editor.Exists(ctx, target); err == nil && !exists {
		note = " That topic does not exist yet; creating the name will make it."
	}
	_, err := fmt.Fprintf(out, "%s is %s.%s\n", name, editor.Describe(target), note)
	return err
}

func deleteFromCatalog(ctx context.Context, out io.Writer, editor catalog.Editor, args []string) error {
	entry, err := editor.Delete(ctx, args[0])
	if err != nil {
		return err
	}
	var note string
	if entry.Fault == nil {
		note = fmt.Sprintf(" It was %s, which is untouched.", editor.Describe(entry.Target))
	}
	_, err = fmt.Fprintf(out, "Removed %s.%s\n", printable(entry.Name), note)
	return err
}

// reachCluster returns a cluster that is up. The caller closes it.
func reachCluster(cfg *config.Config, id topicmap.ClusterID) (*backend.Cluster, error) {
	i := slices.IndexFunc(cfg.Clusters, func(c config.Cluster) bool { return c.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("the config has no cluster with id %d", id)
	}
	cluster, err := backend.NewCluster(cfg.Clusters[i], backend.Hooks{Changes: new(atomic.Uint64)}, zap.NewNop())
	if err != nil {
		return nil, err
	}
	cluster.Watch()
	if err := cluster.State().Err; err != nil {
		cluster.Close()
		return nil, fmt.Errorf("cluster %s does not answer: %w", cluster.Name, err)
	}
	return cluster, nil
}

func topicExists(ctx context.Context, cfg *config.Config, t topicmap.Target) (bool, error) {
	cluster, err := reachCluster(cfg, t.Cluster)
	if err != nil {
		return false, err
	}
	defer cluster.Close()
	return cluster.Default.HasTopic(ctx, t.Topic)
}
