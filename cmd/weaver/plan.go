package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/router"
)

// exitStatus ends a command that has said all that it had to.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

const somethingMoves = exitStatus(2)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan NEW.yaml",
		Short: "Show what would appear, vanish or move under a new config",
		Long: `Compare the config in force with a new one, as a reload would. It asks the
clusters of both for their topics, and changes nothing. Where a cluster does not
answer, it compares the rules' patterns.

It exits 2 if a name would lead to another log, or a group or a transactional ID
would get another home; 1 if either config is at fault; and otherwise 0.`,
		Example:           "  weaver plan --config weaver.yaml new.yaml",
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	source := addConfigFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		was, err := source.load()
		if err != nil {
			return err
		}
		now, err := config.Load(args[0])
		if err != nil {
			return err
		}
		woven, err := connect(was)
		if err != nil {
			return err
		}
		defer woven.Close()
		reload, err := woven.Prepare(cmd.Context(), readOnly(now))
		if err != nil {
			return err
		}
		defer reload.Discard()

		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), reload.Plan)
		} else {
			printPlan(cmd.OutOrStdout(), &reload.Plan)
		}
		if err == nil && reload.Count(router.Moves) > 0 {
			return somethingMoves
		}
		return err
	}
	return cmd
}

func printPlan(w io.Writer, plan *router.Plan) {
	t := newTable("KIND", "NAME", "VIEW", "CHANGE", "FROM", "TO")
	for _, c := range plan.Changes {
		t.add(c.Kind, c.Name, c.View, string(c.Effect), c.From, c.To)
	}
	t.printSection(w)
	if len(plan.Silent) > 0 {
		fmt.Fprintf(w, "No topics were listed by %s, so the rules' patterns stand in for them.\n", list(plan.Silent))
	}
	fmt.Fprintf(w, "%d to appear, %d to vanish, %d to move, %d to change.\n",
		plan.Count(router.Appears), plan.Count(router.Vanishes), plan.Count(router.Moves), plan.Count(router.Changes))
	for _, why := range plan.Refusals {
		fmt.Fprintln(w, "A reload would be refused:", printable(why))
	}
}
