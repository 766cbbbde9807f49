//go:build interop

package interop

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

const waitingForWriter = "the config file is open for writing"

// writeInPlace truncates the config, writes text, and leaves the file open.
func (w *weaver) writeInPlace(text string) *os.File {
	w.t.Helper()
	file, err := os.Create(w.ConfigFile())
	must(w.t, err)
	_, err = file.WriteString(text)
	must(w.t, err)
	return file
}

func TestPartlyWrittenConfigIsNeverApplied(t *testing.T) {
	t.Parallel()
	for _, cutBefore := range []string{"    allow: []", "    allow: [read]", "groups:"} {
		t.Run(strings.TrimSpace(cutBefore), func(t *testing.T) {
			t.Parallel()
			hidden, readOnly := unique("secret"), unique("audit")
			createTopic(t, tokyo, hidden, 1)
			createTopic(t, tokyo, readOnly, 1)
			w := newWeaver(t)
			complete := fmt.Sprintf(`listeners: [{address: %q, broker_ports: %d}]
%stopics:
  - name: %s
    cluster: tokyo
    allow: []
  - name: %s
    cluster: tokyo
    allow: [read]
  - {name: "*", cluster: london}
groups:
  - {name: billing, cluster: tokyo}
`, w.Bootstrap(), w.Port, kafkarig.ClustersYAML(london, tokyo), hidden, readOnly)
			cutIndex := strings.Index(complete, cutBefore)
			finishWrite := func(file *os.File) {
				_, err := file.WriteString(complete[cutIndex:])
				must(t, errors.Join(err, file.Close()))
			}
			checkRules := func() {
				t.Helper()
				conn := w.dialBootstrapPort()
				metadata := testcluster.Do[*kmsg.MetadataResponse](conn, 12, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &hidden}}})
				deletion := testcluster.Do[*kmsg.DeleteTopicsResponse](conn, 5, &kmsg.DeleteTopicsRequest{TopicNames: []string{readOnly}})
				if metadata.Topics[0].ErrorCode != kerr.TopicAuthorizationFailed.Code || deletion.Topics[0].ErrorCode != kerr.PolicyViolation.Code {
					t.Fatalf("the hidden topic has error %d, and deleting the read-only one %d", metadata.Topics[0].ErrorCode, deletion.Topics[0].ErrorCode)
				}
				coordinator := testcluster.Do[*kmsg.FindCoordinatorResponse](conn, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "billing"})
				if clusterID, _ := translate.NodeID(coordinator.NodeID).Split(); clusterID != 2 {
					t.Fatalf("the coordinator is on cluster %d, with error %d; expected 2", clusterID, coordinator.ErrorCode)
				}
			}

			// A start waits for the writer.
			file := w.writeInPlace(complete[:cutIndex])
			var err error
			w.Process, err = kafkarig.Spawn(w.Command("serve"), w.logFile())
			must(t, err)
			w.AwaitLog(waitingForWriter)
			finishWrite(file)
			w.AwaitLog("BOOTSTRAP")
			checkRules()

			// So does a reload.
			w.awaitAnother(waitingForWriter, func() { file = w.writeInPlace(complete[:cutIndex]) })
			checkRules()
			w.awaitAnother("the config was reloaded", func() { finishWrite(file) })

			// This writer edits the start of the file, and is killed.
			must(t, w.writeInPlace("# edited\n"+complete[:cutIndex]).Close())
			w.AwaitLog("send SIGHUP or replace it by a rename")
			checkRules()
			if count := strings.Count(w.Log(), "the config was reloaded"); count != 1 {
				t.Errorf("%d reloads were applied, expected 1", count)
			}
		})
	}
}

func TestRemovingWriteReportsNoStoredRecordAsDenied(t *testing.T) {
	t.Parallel()
	topic := unique("orders")
	createTopic(t, london, topic, 3)
	const rule = "topics: [{name: %s, cluster: london, allow: [%s]}]"
	w := startWeaver(t, rule, topic, "read, write")
	var acknowledgedCount atomic.Int64
	for round := range 5 {
		countAtStart := acknowledgedCount.Load()
		var producers sync.WaitGroup
		for range 4 {
			client := newClient(t, w, kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
			producers.Go(func() {
				defer client.Close()
				for {
					if err := client.ProduceSync(patiently(t), kgo.StringRecord("value")).FirstErr(); err != nil {
						if !errors.Is(err, kerr.TopicAuthorizationFailed) {
							t.Errorf("the producer got %v, expected a denial", err)
						}
						return
					}
					acknowledgedCount.Add(1)
				}
			})
		}
		eventually(t, func() error {
			if acknowledgedCount.Load() < countAtStart+40 {
				return errors.New("the producers are not busy yet")
			}
			return nil
		})
		w.reloadWith(fmt.Sprintf(rule, topic, "read"), "the config was reloaded")
		producers.Wait()
		w.reloadWith(fmt.Sprintf(rule, topic, "read, write"), "the config was reloaded")
		var storedCount int64
		for _, offset := range endOffsets(t, london, topic) {
			storedCount += offset
		}
		if storedCount != acknowledgedCount.Load() {
			t.Fatalf("round %d: %d records are stored, and %d were acknowledged", round, storedCount, acknowledgedCount.Load())
		}
	}
}
