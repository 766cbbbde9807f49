// Weaver is a Kafka proxy that shows several clusters as one.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/internal/version"
)

func main() {
	err := newRootCommand().Execute()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "weaver",
		Short:         "Show several Kafka clusters to unmodified clients as one",
		Version:       version.String(),
		SilenceErrors: true, // main prints them bare, so that each line starts with file:line
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		newDemoCommand(),
		newServeCommand(),
		newCheckCommand(),
		newTopicsCommand(),
		newExplainCommand(),
		newVersionCommand(),
		newSCRAMCommand(),
		newPlanCommand(),
		newCatalogCommand(),
	)
	return root
}

// arguments shows how a command is used. cobra would call a stray file name an unknown command.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmp.Or(cmd.Example, "  "+cmd.UseLine())
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; use it like this:\n%s", usage)
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; use it like this:\n%s", args[most], usage)
		}
		return nil
	}
}
