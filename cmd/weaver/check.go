package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/auth"
)

// checkReport is what check prints as JSON.
type checkReport struct {
	OK       bool     `json:"ok"`
	Faults   []string `json:"faults,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Trials   []trial  `json:"trials,omitempty"`
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check a config, and print what it means",
		Long: `Check a config, with the certificates and secret files that it names.

If it is valid, check prints what weaver understood. If not, it prints every
fault with its line and the likely fix, and exits 1.

With --connect it also reaches every broker, tries every login, and opens
weaver's ports for a moment, and exits 1 if any of that fails.`,
		Example: "  weaver check --config weaver.yaml --connect\n  weaver check --cluster london=kafka-a:9092 --cluster tokyo=kafka-b:9092",
		Args:    arguments(0, 0),
	}
	source := addConfigFlags(cmd)
	connecting := cmd.Flags().Bool("connect", false, "also try the clusters, and weaver's own ports")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var report checkReport
		cfg, err := source.load()
		if err == nil {
			for _, warning := range cfg.Warnings {
				warning.Message = "warning: " + warning.Message
				report.Warnings = append(report.Warnings, warning.String())
			}
			// serve builds this too, and must not fail on a file that has passed.
			if _, err = auth.NewServer(cfg.Users, cfg.OAuth); err == nil && *connecting {
				report.Trials, err = tryAll(cmd.Context(), cfg)
			}
		}
		if err != nil {
			report.Faults = strings.Split(err.Error(), "\n")
		} else {
			err = failedTrials(report.Trials)
		}
		report.OK = err == nil
		switch {
		case *asJSON:
			return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
		case report.Faults == nil:
			report.print(cmd.OutOrStdout(), cmd.ErrOrStderr(), cfg, cmp.Or(source.path, "The config"))
		}
		return err
	}
	return cmd
}

func (r checkReport) print(stdout, stderr io.Writer, cfg *config.Config, name string) {
	printSummary(stdout, cfg)
	trials := newTable("CLUSTER", "TRIED", "RESULT")
	for _, t := range r.Trials {
		trials.add(t.Cluster, t.What, either(t.Problem == "", "ok", "FAILED"))
	}
	*trials = slices.CompactFunc(*trials, slices.Equal) // each taken port is a trial
	trials.printSection(stdout)
	for _, warning := range r.Warnings {
		fmt.Fprintln(stderr, warning)
	}
	if r.OK {
		fmt.Fprintf(stdout, "%s is valid%s.\n", name, either(r.Trials == nil, "", ", and everything that it names answers"))
	}
}
