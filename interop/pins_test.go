//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/chromedp/chromedp"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testport"
)

// getMetadataError returns the error that a new client gets for topic, without auto-creation.
func getMetadataError(t *testing.T, at endpoint, topic string) error {
	t.Helper()
	client := newClient(t, at)
	defer client.Close()
	return brokerKnows(patiently(t), client.SeedBrokers()[0], topic)
}

func expectMetadataError(t *testing.T, at endpoint, topic string, expected error) {
	t.Helper()
	if err := getMetadataError(t, at, topic); !errors.Is(err, expected) {
		t.Fatalf("Metadata for %s: got %v, expected %v", topic, err, expected)
	}
}

func waitForDefaultSnapshot(t *testing.T, w *weaver, text string) {
	t.Helper()
	eventually(t, func() error {
		files, _ := filepath.Glob(filepath.Join(w.StateDirectory(), "weaver", "topology-*"))
		if len(files) != 1 || !strings.Contains(readText(t, files[0]), text) {
			return fmt.Errorf("the default snapshots %v lack %s", files, text)
		}
		return nil
	})
}

func waitForPin(t *testing.T, w *weaver, topic string) {
	t.Helper()
	waitForDefaultSnapshot(t, w, fmt.Sprintf(`{"name":%q,"cluster":`, topic))
}

func numberValues(prefix string, first, count int) (values []string) {
	for i := range count {
		values = append(values, prefix+strconv.Itoa(first+i))
	}
	return values
}

func TestAStrayCopyDoesNotInterruptAName(t *testing.T) {
	t.Parallel()
	topic := unique("orders")
	createTopic(t, london, topic, 1)
	w := newWeaver(t)
	httpAddress := testport.Addr(w.Port + 1)
	w.WriteConfig("http: %s", httpAddress)
	w.Start()
	producer := startNumbered(t, w, []string{topic})
	producer.AwaitProgress()

	output(t, kcatCommand(t, tokyo, "-L", "-t", topic))
	awaitTopic(t, tokyo, topic)
	expectMetadataError(t, w, topic, nil)
	w.AwaitLog(fmt.Sprintf(`"msg":"a topic has a stray copy","view":"default","topic":%q,"cluster":"tokyo"`, topic))
	resp, err := http.Get("http://" + httpAddress + "/metrics")
	must(t, err)
	defer resp.Body.Close()
	metrics, err := io.ReadAll(resp.Body)
	must(t, err)
	mustContain(t, string(metrics), fmt.Sprintf(`weaver_topic_stray_copy{cluster="tokyo",topic=%q,view="default"} 1`, topic))
	page := newBrowser(t)
	page.do(chromedp.Navigate("http://" + httpAddress))
	page.await(fmt.Sprintf(`[...document.querySelectorAll("#strays .bar")].some(e => e.checkVisibility() && e.textContent == %q)`, topic+"in use on londoncopy on tokyo"))

	expectMetadataError(t, startWeaver(t, ""), topic, kerr.InvalidTopicException)
	waitForPin(t, w, topic)
	w.Restart()
	producer.AwaitProgress()
	sentCount, _ := producer.Stop()
	checkNumbered(t, london, topic, sentCount)
	checkNumbered(t, tokyo, topic, 0)
}

func TestAutoCreationRecreatesATopicOnItsPreviousCluster(t *testing.T) {
	t.Parallel()
	topic := unique("payments")
	createTopic(t, tokyo, topic, 1)
	w := startWeaver(t, "")
	producer := startProgram(t, toolCommand(t, "kafka-console-producer", "--bootstrap-server", w.Bootstrap(), "--topic", topic))
	waitForValue := func(value string) {
		eventually(t, func() error {
			_, err := fmt.Fprintln(producer.Stdin, value)
			if err == nil {
				err = getMetadataError(t, tokyo, topic)
			}
			if err == nil && !slices.Contains(readValues(t, tokyo, topic), value) {
				err = fmt.Errorf("tokyo's %s lacks %q", topic, value)
			}
			return err
		})
	}
	waitForValue("before")
	_, err := newAdmin(t, tokyo).DeleteTopic(patiently(t), topic)
	must(t, err)
	waitForValue("after")
	expectMetadataError(t, london, topic, kerr.UnknownTopicOrPartition)
}

// valueLog collects the values that a consumer has read.
type valueLog struct {
	mu     sync.Mutex
	values []string
}

func (l *valueLog) add(value []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, string(value))
}

func (l *valueLog) get() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.values)
}

// runUntilCleanup calls step in a loop until the test ends.
func runUntilCleanup(t *testing.T, step func(context.Context)) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			step(t.Context())
		}
	})
}

// startPartitionConsumers reads partition 0 of topic from its start with each client.
func startPartitionConsumers(t *testing.T, at endpoint, topic string) map[string]func() []string {
	var saramaLog, kafkaGoLog, franzLog valueLog
	settings := sarama.NewConfig()
	saramaConsumer, err := sarama.NewConsumer([]string{at.Bootstrap()}, settings)
	must(t, err)
	partition, err := saramaConsumer.ConsumePartition(topic, 0, sarama.OffsetOldest)
	must(t, err)
	t.Cleanup(func() { _ = errors.Join(partition.Close(), saramaConsumer.Close()) })
	runUntilCleanup(t, func(ctx context.Context) {
		select {
		case message := <-partition.Messages():
			saramaLog.add(message.Value)
		case <-ctx.Done():
		}
	})

	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: []string{at.Bootstrap()}, Topic: topic, MaxWait: time.Second})
	t.Cleanup(func() { _ = reader.Close() })
	runUntilCleanup(t, func(ctx context.Context) {
		if message, err := reader.ReadMessage(ctx); err == nil {
			kafkaGoLog.add(message.Value)
		}
	})

	franz := newClient(t, at, kgo.ConsumeTopics(topic))
	runUntilCleanup(t, func(ctx context.Context) {
		franz.PollFetches(ctx).EachRecord(func(r *kgo.Record) { franzLog.add(r.Value) })
	})

	kcat := startProgram(t, kcatCommand(t, at, "-C", "-E", "-u", "-t", topic, "-o", "beginning"))
	java := startProgram(t, toolCommand(t, "kafka-console-consumer", "--bootstrap-server", at.Bootstrap(), "--topic", topic, "--partition", "0", "--offset", "earliest"))
	return map[string]func() []string{"sarama": saramaLog.get, "kafka-go": kafkaGoLog.get, "franz-go": franzLog.get, "kcat": kcat.Lines, "java": java.Lines}
}

// waitForValues fails at once if a consumer has read anything but a prefix of expected.
func waitForValues(t *testing.T, client string, getValues func() []string, expected []string) {
	t.Helper()
	eventually(t, func() error {
		values := getValues()
		if len(values) > len(expected) || !slices.Equal(values, expected[:len(values)]) {
			t.Fatalf("%s read %v, expected %v", client, values, expected)
		}
		if len(values) < len(expected) {
			return fmt.Errorf("%s has read %d of %d records", client, len(values), len(expected))
		}
		return nil
	})
}

func TestAnEarlierCopyNeverChangesTheLogOfRunningConsumers(t *testing.T) {
	t.Parallel()
	topic := unique("clicks")
	createTopic(t, tokyo, topic, 1)
	expected := numberValues("tokyo-", 0, 100)
	produceValues(t, tokyo, topic, expected...)
	w := startWeaver(t, `topics: [{name: "*", cluster: [london, tokyo], collisions: first}]`)
	consumers := startPartitionConsumers(t, w, topic)
	for client, getValues := range consumers {
		waitForValues(t, client, getValues, expected)
	}

	createTopic(t, london, topic, 1)
	produceValues(t, london, topic, numberValues("london-", 0, 300)...)
	expectMetadataError(t, w, topic, kerr.InvalidTopicException)
	w.AwaitLog(fmt.Sprintf(`{name: \"%s\", cluster: tokyo}`, topic))
	// A restart makes every client resolve the name again.
	waitForPin(t, w, topic)
	w.Restart()
	w.awaitAnother(`"msg":"refused"`, func() {})
	for client, getValues := range consumers {
		waitForValues(t, client, getValues, expected)
	}

	w.reloadWith(fmt.Sprintf(`topics: [{name: %s, cluster: london}]`, topic), "running clients would keep their position")
	w.WriteConfig(`topics: [{name: %s, cluster: tokyo}]`, topic)
	w.AwaitLog("the config was reloaded")
	produceValues(t, w, topic, numberValues("tokyo-", 100, 50)...)
	// Java and librdkafka may give up on INVALID_TOPIC_EXCEPTION. The others retry.
	for _, client := range []string{"sarama", "kafka-go", "franz-go"} {
		waitForValues(t, client, consumers[client], numberValues("tokyo-", 0, 150))
	}
	for _, client := range []string{"java", "kcat"} {
		if values := consumers[client](); !slices.Equal(values, numberValues("tokyo-", 0, len(values))) {
			t.Errorf("%s read %v, expected only tokyo's records", client, values)
		}
	}
}

func TestAHiddenNameIsNotRepointedUnderARunningConsumer(t *testing.T) {
	t.Parallel()
	previous, next := unique("orders"), unique("orders")
	createTopic(t, london, previous, 1)
	createTopic(t, tokyo, next, 1)
	produceValues(t, london, previous, numberValues("london-", 0, 39)...)
	produceValues(t, tokyo, next, numberValues("tokyo-", 0, 100)...)
	const config = "topics: [{name: orders, cluster: %s, topic: %s, allow: [%s]}, {name: other, cluster: [london, tokyo]}]"
	w := startWeaver(t, config, "london", previous, "read")
	consumer := startProgram(t, kcatCommand(t, w, "-C", "-E", "-u", "-t", "orders", "-o", "beginning"))
	waitForValues(t, "kcat", consumer.Lines, numberValues("london-", 0, 39))

	w.reloadWith(fmt.Sprintf(config, "london", previous, ""), "the config was reloaded")
	w.reloadWith(fmt.Sprintf(config, "tokyo", next, "read"), "running clients would keep their position")
	eventually(t, func() error {
		if !strings.Contains(consumer.Stderr(), "Topic authorization failed") {
			return errors.New("kcat has reported no error")
		}
		return nil
	})
	waitForValues(t, "kcat", consumer.Lines, numberValues("london-", 0, 39))
}

// The subtests share a cluster that they suspend or overload, so they run in sequence.
func TestNamesThroughOutagesAndBrokerLag(t *testing.T) {
	t.Parallel()
	oslo := startCluster(t, kafkarig.Options{Name: "oslo", ID: 1})
	clusters := kafkarig.ClustersYAML(oslo, tokyo)
	freezeOslo := func(t *testing.T) {
		must(t, oslo.Freeze())
		t.Cleanup(func() { must(t, oslo.Thaw()) }) // after a failure
	}

	t.Run("a first start during an outage writes to no copy", func(t *testing.T) {
		topic := unique("orders")
		createTopic(t, oslo, topic, 1)
		createTopic(t, tokyo, topic, 1)
		freezeOslo(t)
		w := startWeaver(t, "%s", clusters)
		expectMetadataError(t, w, topic, kerr.LeaderNotAvailable)
		result := make(chan error, 1)
		newClient(t, w).Produce(patiently(t), &kgo.Record{Topic: topic}, func(_ *kgo.Record, err error) { result <- err })
		expectMetadataError(t, w, topic, kerr.LeaderNotAvailable)
		must(t, oslo.Thaw())
		w.AwaitLog("it exists on several of oslo, tokyo")
		if err := <-result; !errors.Is(err, kerr.InvalidTopicException) {
			t.Errorf("the record got %v, expected INVALID_TOPIC_EXCEPTION", err)
		}
		checkNumbered(t, tokyo, topic, 0)
	})

	for name, snapshotSetting := range map[string]string{"the default snapshot": "", "no snapshot": "snapshot: off"} {
		t.Run("a restart during an outage skips nothing with "+name, func(t *testing.T) {
			topic := unique("events")
			createTopic(t, oslo, topic, 1)
			produceValues(t, oslo, topic, numberValues("", 0, 10)...)
			w := startWeaver(t, "%s%s\ngroups: [{name: '*', cluster: tokyo}]", clusters, snapshotSetting)
			var values valueLog
			var listingCount atomic.Int32
			consumer := newClient(t, w, kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+topic+"$"), kgo.WithHooks(metadataCounter{&listingCount}),
				kgo.MetadataMaxAge(100*time.Millisecond), kgo.ConsiderMissingTopicDeletedAfter(100*time.Millisecond))
			runUntilCleanup(t, func(ctx context.Context) {
				consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values.add(r.Value) })
			})
			waitForValues(t, "franz-go", values.get, numberValues("", 0, 10))

			must(t, w.Signal(syscall.SIGINT))
			must(t, w.Wait(patiently(t)))
			freezeOslo(t)
			w.Start()
			listingCount.Store(0)
			eventually(t, func() error {
				if count := listingCount.Load(); count < 6 {
					return fmt.Errorf("franz-go has listed the topics %d times", count)
				}
				return nil
			})
			var member *program
			if snapshotSetting == "" {
				mustContain(t, output(t, kcatCommand(t, w, "-L")), topic)
				member = startProgram(t, kcatCommand(t, w, "-u", "-d", "cgrp", "-X", "auto.offset.reset=earliest", "-G", unique("readers"), topic))
				waitForDeferredJoin(member)
			}
			must(t, oslo.Thaw())
			produceValues(t, oslo, topic, numberValues("", 10, 100)...)
			waitForValues(t, "franz-go", values.get, numberValues("", 0, 110))
			if member != nil {
				waitForValues(t, "kcat", member.Lines, numberValues("", 0, 110))
			}
		})
	}

	t.Run("admin writes succeed while the broker lags its controller", func(t *testing.T) {
		x, y := unique("x"), unique("y")
		createTopic(t, oslo, y, 1)
		first, second := newAdmin(t, startWeaver(t, "%s", clusters)), newAdmin(t, startWeaver(t, "%s", clusters))
		ctx := patiently(t)
		_, err := newAdmin(t, oslo).CreateTopic(ctx, 1500, 1, nil, unique("large"))
		must(t, err)

		var writes sync.WaitGroup
		writes.Go(func() {
			_, err := first.DeleteTopic(ctx, y)
			if err == nil {
				_, err = second.CreateTopic(ctx, 1, 1, nil, y)
			}
			if err != nil {
				t.Errorf("deleting and creating %s: %v", y, err)
			}
		})
		_, err = first.CreateTopic(ctx, 1, 1, nil, x)
		must(t, err)
		t.Logf("after the create, the broker reports: %v", getMetadataError(t, oslo, x))
		altered, err := second.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1000")}}, x)
		must(t, err)
		must(t, altered[0].Err)
		_, err = second.DeleteTopic(ctx, x)
		must(t, err)
		writes.Wait()

		marker := unique("marker")
		createTopic(t, oslo, marker, 1) // the broker has caught up once it has this one
		expectMetadataError(t, oslo, x, kerr.UnknownTopicOrPartition)
		expectMetadataError(t, oslo, y, nil)
	})
}

// metadataCounter counts the Metadata responses that a franz-go client has read.
type metadataCounter struct{ count *atomic.Int32 }

func (c metadataCounter) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.Metadata.Int16() && err == nil {
		c.count.Add(1)
	}
}

func TestAnUnwritableDefaultSnapshotIsLoggedOnce(t *testing.T) {
	t.Parallel()
	topic := unique("orders")
	createTopic(t, tokyo, topic, 1)
	w := newWeaver(t)
	must(t, os.WriteFile(w.StateDirectory(), nil, 0o600))
	w.WriteConfig("")
	w.Start()
	w.AwaitLog("running without a snapshot")
	produceValues(t, w, topic, "value")
	must(t, w.Signal(syscall.SIGINT))
	must(t, w.Wait(patiently(t)))
	lines := slices.DeleteFunc(strings.Split(w.Log(), "\n"), func(line string) bool { return !strings.Contains(line, " snapshot") })
	if count := len(lines); count != 1 {
		t.Errorf("%d log lines are about the snapshot, expected 1", count)
	}
}

func TestTheDefaultSnapshotOutlivesAChangeOfClusters(t *testing.T) {
	t.Parallel()
	topic := unique("orders")
	createTopic(t, tokyo, topic, 1)
	w := startWeaver(t, "")
	waitForPin(t, w, topic)
	w.Kill()
	createTopic(t, london, topic, 1)
	w.WriteConfig("%s", strings.Replace(kafkarig.ClustersYAML(london, tokyo), london.Bootstrap(), london.Seeds()[0], 1))
	w.Start()
	expectMetadataError(t, w, topic, nil)
}
