package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/internal/version"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print weaver's version", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "weaver", version.String(), runtime.Version(), platform)
		return err
	}
	return cmd
}
