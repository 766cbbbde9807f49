//go:build interop

package interop

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

// These tests watch weaver as a process, through /proc. Its clusters are
// kfake, as what is tested is weaver's own use of the machine.

// strained is weaver in front of two clusters of one broker each.
type strained struct {
	*weaver
	paris, oslo *testcluster.Cluster
}

func startStrained(t *testing.T) strained {
	s := strained{
		paris: testcluster.New(t, "paris", kfake.NumBrokers(1), kfake.SeedTopics(1, "frozen")),
		oslo:  testcluster.New(t, "oslo", kfake.NumBrokers(1), kfake.SeedTopics(1, "healthy", "large")),
	}
	s.weaver = startWeaver(t, `
clusters:
  paris: {id: 1, bootstrap: %q}
  oslo: {id: 2, bootstrap: %q}
topics:
  - {name: frozen, cluster: paris}
  - {name: "*", cluster: oslo}`, s.paris.ListenAddrs()[0], s.oslo.ListenAddrs()[0])
	s.AwaitLog("cluster is up")
	return s
}

// dialBroker connects to broker 0 of the cluster with the given id.
func (s strained) dialBroker(id int) *testcluster.Conn {
	conn, err := net.Dial("tcp", net.JoinHostPort(s.Host, fmt.Sprint(s.Port+100*id)))
	must(s.t, err)
	return testcluster.NewConn(s.t, conn)
}

// rawProduce has one record of the given size for each topic.
func rawProduce(size int, topics ...string) *kmsg.ProduceRequest {
	record := kmsg.Record{Value: make([]byte, size)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := (&kmsg.RecordBatch{PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil)}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	req := &kmsg.ProduceRequest{Version: 9, Acks: -1}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}})
	}
	return req
}

func mustProduce(t testing.TB, conn *testcluster.Conn, req *kmsg.ProduceRequest) {
	t.Helper()
	for _, topic := range testcluster.Do[*kmsg.ProduceResponse](conn, req.Version, req).Topics {
		if code := topic.Partitions[0].ErrorCode; code != 0 {
			t.Fatalf("producing to %s: error %d", topic.Topic, code)
		}
	}
}

func (s strained) cpuTime() time.Duration {
	var user, system time.Duration
	fields := strings.Fields(readText(s.t, fmt.Sprintf("/proc/%d/stat", s.PID())))
	_, err := fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	must(s.t, err)
	return (user + system) * 10 * time.Millisecond
}

func TestRunningOutOfDescriptorsNeitherSpinsNorClosesConnections(t *testing.T) {
	const descriptors = 64
	s := startStrained(t)
	producer, small := s.dialBroker(2), rawProduce(10, "healthy")
	mustProduce(t, producer, small)
	asker := s.dialBroker(2)
	testcluster.Do[*kmsg.ApiVersionsResponse](asker, 0, kmsg.NewPtrApiVersionsRequest())

	must(t, unix.Prlimit(s.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: descriptors, Max: descriptors}, nil))
	var crowd []*testcluster.Conn
	for range 4 * descriptors {
		crowd = append(crowd, s.dialBroker(2))
	}
	s.AwaitLog("ulimit -n")

	// A slow look-up has the only pooled connection, so health checks must dial.
	s.oslo.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if len(req.(*kmsg.MetadataRequest).Topics) > 0 {
			s.oslo.SleepControl(func() { time.Sleep(1500 * time.Millisecond) })
		}
		return nil, nil, false
	})
	began, before := time.Now(), s.cpuTime()
	testcluster.Do[*kmsg.MetadataResponse](asker, 12, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("healthy")}}})
	for time.Since(began) < 3*time.Second {
		mustProduce(t, producer, rawProduce(300<<10, "healthy")) // there is no pipe to splice it through
		time.Sleep(100 * time.Millisecond)
	}
	if used := s.cpuTime() - before; used > time.Since(began)/10 {
		t.Errorf("weaver used %v of CPU in %v", used, time.Since(began))
	}
	if strings.Contains(s.Log(), "cluster is down") {
		t.Error("a healthy cluster was taken for down")
	}

	for _, conn := range crowd {
		_ = conn.Close()
	}
	produceValues(t, s, "healthy", "from a producer that starts afterwards")
}
