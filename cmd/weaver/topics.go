package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/topicmap"
)

func newTopicsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topics",
		Short: "List the topics that a client sees, and where each lives",
		Long: `List the topics that a client sees, and where each lives. Names that are
refused because several clusters have them follow, each with its fix.

It asks the clusters itself, so weaver need not be running. If one does not
answer, it lists the others and exits 1.`,
		Example: "  weaver topics --config weaver.yaml\n  weaver topics --config weaver.yaml --user dashboard --json",
		Args:    arguments(0, 0),
	}
	in := addInspectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, view, err := in.load()
		if err != nil {
			return err
		}
		r, err := connect(cfg)
		if err != nil {
			return err
		}
		defer r.Close()
		if err := r.Mistakes(); err != nil {
			return err
		}
		listing, err := r.List(cmd.Context(), view.Name)
		if err != nil {
			return err
		}
		if in.json {
			err = printJSON(cmd.OutOrStdout(), listing)
		} else {
			printListing(cmd.OutOrStdout(), listing)
		}
		if len(listing.Silent) > 0 {
			return errors.Join(fmt.Errorf("the list is incomplete: no answer from %s", list(listing.Silent)), outages(r))
		}
		return err
	}
	return cmd
}

func printListing(w io.Writer, listing router.Listing) {
	topics := newTable("TOPIC", "CLUSTER", "NAME THERE", "PARTITIONS", "ALLOW", "RULE")
	for _, t := range listing.Topics {
		topics.add(t.Name, t.Copies[0].Cluster, t.Copies[0].Topic, strconv.Itoa(t.Partitions), describeAllow(t.Allow), t.Rule)
	}
	fmt.Fprint(w, topics)
	collisions := newTable("COLLISION", "WHY")
	for _, t := range listing.Collisions {
		collisions.add(t.Name, t.Why)
	}
	if len(listing.Collisions) > 0 {
		fmt.Fprint(w, "\n", collisions)
	}
}

func describeAllow(allow []string) string {
	return either(len(allow) == len(topicmap.PermissionNames), "all", list(allow))
}
