package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/topicmap"
)

// piece is a group, a transactional ID or a topic, and the one cluster that it is on.
type piece struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Cluster string `json:"cluster,omitempty"`
	There   string `json:"name_there,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Why     string `json:"why,omitempty"` // it has no cluster
}

func homeOf(cfg *config.Config, view *topicmap.View, kind, name string) piece {
	find, ruleFor := view.Group, view.GroupRule
	if kind == "transaction" {
		find, ruleFor = view.Transaction, view.TransactionRule
	}
	p, rule := piece{Kind: kind, Name: name}, ruleFor(name)
	if rule == nil {
		p.Why = "no rule matches it; add one under " + kind + "s"
		return p
	}
	p.Rule = rule.String()
	if home, ok := find(name); ok {
		p.Cluster, p.There = cfg.ClusterName(home.Cluster), home.ID
	} else {
		p.Why = "that rule leads to an ID that an earlier rule has named otherwise; use that name"
	}
	return p
}

// pieceOf takes a missing topic to be where it would be created.
func pieceOf(t router.TopicReport) piece {
	p := piece{Kind: "topic", Name: t.Name, Rule: t.Rule, Why: t.Why}
	// The copy that clients see is created last.
	if copies := slices.Concat(t.Copies, t.CreateOn); len(copies) > 0 && t.Status != router.TopicCollision {
		p.Cluster, p.There = copies[len(copies)-1].Cluster, copies[len(copies)-1].Topic
	}
	if len(t.CreateOn) > 0 {
		p.Why = "it does not exist yet, and would be created there"
	}
	return p
}

func (in *inspection) printHome(w io.Writer, p piece) error {
	if in.json {
		return printJSON(w, p)
	}
	var needs string
	if p.Kind == "transaction" && p.Cluster != "" {
		needs = "needs its topics and its group on " + p.Cluster + " too; check them with --topics and --group"
	}
	printFacts(w, [][2]string{
		{"home", cmp.Or(p.Cluster, "none: refused")},
		{"ID there", p.There},
		{"decided by", p.Rule},
		{"why", p.Why},
		{"exactly-once", needs},
	}, p.Kind, p.Name)
	return nil
}

func newExplainGroupCommand(in *inspection) *cobra.Command {
	return &cobra.Command{
		Use:   "group NAME",
		Short: "Say which cluster is a group's home",
		Long: `Say which cluster is a group's home. It needs only the config.

Classic and streams groups are coordinated there. KIP-848 and share groups join
on each cluster that they read. Offsets are always kept with their topics.`,
		Args:              oneName,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, view, err := in.load()
			if err != nil {
				return err
			}
			return in.printHome(cmd.OutOrStdout(), homeOf(cfg, view.Map, "group", names[0]))
		},
	}
}

func newExplainTransactionCommand(in *inspection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transaction NAME",
		Short: "Say where a transactional ID runs, and whether its application fits there",
		Long: `Say which cluster runs a transactional ID.

An exactly-once application needs its transactional ID, its group, and its input
and output topics on one cluster. Name them with --group and --topics to check
that: it exits 1 if they are not.`,
		Example:           "  weaver explain --config weaver.yaml transaction billing-1 --group billing --topics orders,invoices",
		Args:              oneName,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	group := cmd.Flags().String("group", "", "the `ID` of the group whose offsets it commits")
	topics := cmd.Flags().StringSlice("topics", nil, "the `names` of the topics that it reads and writes")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		cfg, view, err := in.load()
		if err != nil {
			return err
		}
		pieces := []piece{homeOf(cfg, view.Map, "transaction", names[0])}
		if *group != "" {
			pieces = append(pieces, homeOf(cfg, view.Map, "group", *group))
		}
		if len(*topics) > 0 {
			reports, unknown, err := explainTopics(cmd, cfg, view, *topics)
			if err := errors.Join(err, unknown); err != nil {
				return err
			}
			for _, report := range reports {
				pieces = append(pieces, pieceOf(report))
			}
		}
		if len(pieces) == 1 {
			return in.printHome(cmd.OutOrStdout(), pieces[0])
		}
		return in.printApplication(cmd.OutOrStdout(), pieces)
	}
	return cmd
}

func (in *inspection) printApplication(w io.Writer, pieces []piece) error {
	apart := checkTogether(pieces)
	if in.json {
		return errors.Join(apart, printJSON(w, map[string]any{"pieces": pieces, "one_cluster": apart == nil}))
	}
	t := newTable("KIND", "NAME", "CLUSTER", "NAME THERE", "RULE", "NOTE")
	for _, p := range pieces {
		t.add(p.Kind, p.Name, p.Cluster, p.There, p.Rule, p.Why)
	}
	t.printSection(w)
	if apart == nil {
		fmt.Fprintf(w, "All are on %s, as exactly-once processing needs.\n", pieces[0].Cluster)
	}
	return apart
}

// checkTogether takes the topics last. A rule can move a home, but not a topic's records.
func checkTogether(pieces []piece) error {
	anchor := pieces[len(pieces)-1]
	var problems []error
	for _, p := range pieces {
		switch {
		case p.Cluster == "":
			problems = append(problems, fmt.Errorf("%s %q cannot be used: %s", p.Kind, p.Name, p.Why))
		case p.Cluster == anchor.Cluster || anchor.Cluster == "":
		case p.Kind == "topic":
			return fmt.Errorf("topic %q is on %s and topic %q is on %s, so no transaction can use both", p.Name, p.Cluster, anchor.Name, anchor.Cluster)
		default:
			problems = append(problems, fmt.Errorf("%s %q is on %s, but %s %q is on %s; %s",
				p.Kind, p.Name, p.Cluster, anchor.Kind, anchor.Name, anchor.Cluster, router.RuleToMove(p.Kind, p.Name, p.There, anchor.Cluster)))
		}
	}
	return errors.Join(problems...)
}
