package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/demo"
	"github.com/topic-weaver/weaver/internal/server"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve two built-in clusters with sample records",
		Long: `Start two in-memory Kafka clusters, both with brokers 0, 1 and 2, and serve
them as one. Every topic is writable, and all records are gone on exit.`,
		Args: arguments(0, 0),
	}
	flags := config.Flags{Topics: demo.Map, HTTP: "127.0.0.1:9644"}
	cmd.Flags().AddFlagSet(listenerFlags(&flags))
	logs := addLogFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clusters, err := demo.Start(cmd.Context())
		if err != nil {
			return err
		}
		defer clusters.Close()
		flags.Clusters = clusters.Flags
		cfg, err := config.FromFlags(flags)
		if err != nil {
			return err
		}
		cfg.Snapshot = "" // the clusters do not outlast the process
		return serve(cmd, cfg, logs.logger(), func(running *server.Server) {
			printTour(cmd.OutOrStdout(), bootstrapAddress(running.Listeners[0]))
		})
	}
	return cmd
}

func printTour(w io.Writer, bootstrap string) {
	topics := newTable("TOPIC", "CLUSTER", "NAME THERE")
	for _, topic := range demo.Topics {
		topics.add(topic.Name, topic.Cluster, topic.Backend)
	}
	fmt.Fprintf(w, `The map:
%[1]s
%[2]s
Try, in another terminal:

  kcat -b %[3]s -L
  kcat -b %[3]s -C -t orders -e
  echo '{"order":7,"yen":900}' | kcat -b %[3]s -P -t payments
  kcat -b %[3]s -C -t payments -e

Press Ctrl-C to stop.
`, demo.Map, topics, bootstrap)
}
