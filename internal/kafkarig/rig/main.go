// Command rig runs the standard pair of Kafka clusters until it is
// interrupted, for use by hand and by tests that attach to it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

const usage = `
Kafka is running, with its data and logs in %[1]s

  london  %[2]s
  tokyo   %[3]s

In another terminal:

  export PATH=%[1]s/bin:$PATH
  kafka-topics.sh --bootstrap-server %[3]s --create --topic payments
  go run ./cmd/weaver serve --config %[1]s/weaver.yaml
  kafka-topics.sh --bootstrap-server 127.0.0.1:9092 --list

To run the tests on these clusters:

  WEAVER_RIG=%[1]s make interop

Press Ctrl-C to stop the clusters and delete their data.
`

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: rig DIRECTORY")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
}

func run(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	// Only a directory that this run made is safe to delete afterwards.
	if err := os.Mkdir(dir, 0o755); errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists; delete it if no rig is running there", dir)
	} else if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Println("Starting Kafka. The first run also downloads it.")
	rig, err := kafkarig.Start(ctx, dir)
	if err != nil {
		return err
	}
	defer rig.Close()

	if err := kafkarig.WriteScripts(filepath.Join(dir, "bin")); err != nil {
		return err
	}
	config := kafkarig.ClustersYAML(rig.London, rig.Tokyo)
	if err := os.WriteFile(filepath.Join(dir, "weaver.yaml"), []byte(config), 0o644); err != nil {
		return err
	}
	fmt.Printf(usage, dir, rig.London.Bootstrap(), rig.Tokyo.Bootstrap())
	<-ctx.Done()
	return nil
}
