//go:build interop

package interop

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// transactionOutcome is the result of a transaction, as its client reports it.
type transactionOutcome string

const (
	outcomeCommitted transactionOutcome = "committed"
	outcomeAborted   transactionOutcome = "aborted" // the commit failed, and the same producer continues
	outcomeFatal     transactionOutcome = "fatal"   // the abort failed too, and the producer is replaced
	outcomeExited    transactionOutcome = "exited"  // the client's process ended
)

type topicPartition struct {
	topic     string
	partition int32
}

func (tp topicPartition) String() string { return fmt.Sprintf("%s:%d", tp.topic, tp.partition) }

// transactionRunner writes value to each of targets in one transaction, ignores
// write errors, and attempts the commit. err is the commit's error.
type transactionRunner func(value string, targets ...topicPartition) (outcome transactionOutcome, err error)

// transactionRunnerFactory creates a runner with one client library.
type transactionRunnerFactory func(t *testing.T, at endpoint, transactionalID string) transactionRunner

// transactionClients omits librdkafka, which needs Python and so the build tag slow.
var transactionClients = map[string]transactionRunnerFactory{"Java": newJavaRunner, "franz-go": newFranzRunner, "sarama": newSaramaRunner}

func newJavaRunner(t *testing.T, at endpoint, transactionalID string) transactionRunner {
	return newProcessRunner(t, javaCommand(t, "TransactionRunner", "bootstrap.servers="+at.Bootstrap(), "transactional.id="+transactionalID))
}

// newProcessRunner starts a program with the protocol of java/TransactionRunner.java.
func newProcessRunner(t *testing.T, cmd *exec.Cmd) transactionRunner {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	must(t, err)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	cmd.Stdout = writer
	logFile := filepath.Join(t.TempDir(), "stderr")
	process, err := kafkarig.Spawn(cmd, logFile)
	must(t, err)
	t.Cleanup(func() {
		process.Kill()
		reader.Close()
		if t.Failed() {
			t.Logf("%s wrote:\n%s", commandLine(cmd), kafkarig.Tail(logFile))
		}
	})
	results := bufio.NewReader(reader)
	return func(value string, targets ...topicPartition) (transactionOutcome, error) {
		words := []any{value}
		for _, target := range targets {
			words = append(words, target)
		}
		if _, err := fmt.Fprintln(stdin, words...); err != nil {
			return outcomeExited, err
		}
		line, err := results.ReadString('\n')
		if err != nil {
			return outcomeExited, err
		}
		outcome, errorText, failed := strings.Cut(strings.TrimSpace(line), " ")
		if failed {
			err = errors.New(errorText)
		}
		return transactionOutcome(outcome), err
	}
}

func newFranzRunner(t *testing.T, at endpoint, transactionalID string) transactionRunner {
	return newFranzRunnerWith(t, at, kgo.TransactionalID(transactionalID))
}

func newFranzRunnerWith(t *testing.T, at endpoint, opts ...kgo.Opt) transactionRunner {
	opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	var client *kgo.Client
	return func(value string, targets ...topicPartition) (transactionOutcome, error) {
		if client == nil {
			client = newClient(t, at, opts...)
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		err := client.BeginTransaction()
		if err == nil {
			for _, target := range targets {
				client.ProduceSync(ctx, &kgo.Record{Topic: target.topic, Partition: target.partition, Value: []byte(value)})
			}
			if err = client.EndTransaction(ctx, kgo.TryCommit); err == nil {
				return outcomeCommitted, nil
			}
			// An abort can succeed although the producer ID is unusable. An empty transaction detects that, and sends no EndTxn.
			if errors.Join(client.EndTransaction(ctx, kgo.TryAbort), client.BeginTransaction(), client.EndTransaction(ctx, kgo.TryAbort)) == nil {
				return outcomeAborted, err
			}
		}
		client.Close()
		client = nil
		return outcomeFatal, err
	}
}

func newSaramaRunner(t *testing.T, at endpoint, transactionalID string) transactionRunner {
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Transaction.ID = transactionalID
	config.Producer.Transaction.Retry.Max = int(patience / time.Second)
	var producer sarama.SyncProducer
	closeProducer := func() {
		if producer != nil {
			_ = producer.Close() // reports the errors that the runner has already returned
			producer = nil
		}
	}
	t.Cleanup(closeProducer)
	return func(value string, targets ...topicPartition) (outcome transactionOutcome, err error) {
		if producer == nil {
			producer, err = sarama.NewSyncProducer(strings.Split(at.Bootstrap(), ","), config)
			must(t, err)
		}
		must(t, producer.BeginTxn())
		for _, target := range targets {
			_, _, _ = producer.SendMessage(&sarama.ProducerMessage{Topic: target.topic, Partition: target.partition, Value: sarama.StringEncoder(value)})
		}
		if err = producer.CommitTxn(); err == nil {
			return outcomeCommitted, nil
		}
		if producer.AbortTxn() == nil {
			return outcomeAborted, err
		}
		closeProducer()
		return outcomeFatal, err
	}
}
