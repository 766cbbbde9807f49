package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/topicmap"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Say where a topic, group or transaction goes, and why",
		Example: `  weaver explain --config weaver.yaml topic payments
  weaver explain --config weaver.yaml --user dashboard group reports
  weaver explain --config weaver.yaml transaction billing-1 --group billing --topics orders,invoices`,
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to explain: topic NAME, group NAME or transaction NAME")
		},
	}
	in := addInspectionFlags(cmd)
	cmd.AddCommand(newExplainTopicCommand(in), newExplainGroupCommand(in), newExplainTransactionCommand(in))
	return cmd
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one name, as in %s NAME", cmd.CommandPath())
	}
	return nil
}

func newExplainTopicCommand(in *inspection) *cobra.Command {
	return &cobra.Command{
		Use:   "topic NAME",
		Short: "Say which rule decides a topic, and where it is or would be created",
		Long: `Say which rule decides a topic, and where it is or would be created.

It asks only the clusters that could hold the topic, and exits 1 if that leaves
the answer unknown.`,
		Args:              oneName,
		ValidArgsFunction: in.completeTopic,
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, view, err := in.load()
			if err != nil {
				return err
			}
			reports, unknown, err := explainTopics(cmd, cfg, view, names)
			if err != nil {
				return err
			}
			if in.json {
				return errors.Join(printJSON(cmd.OutOrStdout(), reports[0]), unknown)
			}
			printTopic(cmd.OutOrStdout(), reports[0])
			return unknown
		},
	}
}

// explainTopics also returns why the status of any of the topics is unknown.
func explainTopics(cmd *cobra.Command, cfg *config.Config, view *config.View, names []string) (reports []router.TopicReport, unknown, err error) {
	r, err := connect(cfg)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	if err := r.Mistakes(); err != nil {
		return nil, nil, err
	}
	reports, err = r.Explain(cmd.Context(), view.Name, names...)
	for _, report := range reports {
		if report.Status == router.TopicUnknown {
			unknown = errors.Join(fmt.Errorf("cannot tell whether topic %s exists", report.Name), outages(r))
		}
	}
	return reports, unknown, err
}

// completeTopic offers the names in the rules, as the clusters may be slow to ask.
func (in *inspection) completeTopic(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if _, view, err := in.load(); err == nil && len(args) == 0 {
		for _, rule := range view.Map.Spec().Topics {
			if topicmap.CheckTopicName(string(rule.Name)) == nil {
				names = append(names, string(rule.Name))
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func printTopic(w io.Writer, t router.TopicReport) {
	printFacts(w, [][2]string{
		{"status", string(t.Status)},
		{"where", describeCopies(t.Copies)},
		{"partitions", either(t.Partitions > 0, strconv.Itoa(t.Partitions), "")},
		{"a create makes", describeCopies(t.CreateOn)},
		{"allow", describeAllow(t.Allow)},
		{"decided by", t.Rule},
		{"why", t.Why},
	}, "topic", t.Name)
}

func describeCopies(copies []router.Copy) string {
	places := make([]string, len(copies))
	for i, c := range copies {
		places[i] = c.Topic + " on " + c.Cluster
	}
	return strings.Join(places, ", ")
}

// printFacts leaves out the facts that are empty.
func printFacts(w io.Writer, facts [][2]string, kind, name string) {
	t := newTable(kind, name)
	for _, fact := range facts {
		if fact[1] != "" {
			t.add(fact[:]...)
		}
	}
	fmt.Fprint(w, t)
}
