package main

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestEveryLoadAgreesWithTheStub(t *testing.T) {
	b := &bench{options: options{duration: time.Millisecond}, certs: must(newCerts(t.TempDir()))(t)}
	for _, l := range must(selectLoads(".*", "(kafka|command|reload|http|login)-.*"))(t) {
		t.Run(l.name, func(t *testing.T) {
			l.connections = min(l.connections, 2)
			if l.partitionBytes == mib {
				l.partitions = min(l.partitions, 3)
			}
			s := must(b.sampleStub(t.Context(), l, contender{name: direct}))(t)
			if s.requests < float64(l.connections) {
				t.Errorf("%v requests on %d connections", s.requests, l.connections)
			}
			if want := s.requests * float64(l.frameBytes()); s.bytes < 0.99*want || s.bytes > 1.01*want {
				t.Errorf("%v record bytes, want about %v", s.bytes, want)
			}
		})
	}
}

// Each fault begins after good responses, which the load compares rather than decodes.
func TestALoadFailsOnABadResponse(t *testing.T) {
	refuse := func(s *stub) { clear(s.byID); clear(s.byName) }
	flipLastByte := func(s *stub) { s.batch[len(s.batch)-1]++ }
	for _, tc := range []struct {
		name, load string
		fault      func(*stub)
		want       string
	}{
		{"refused by ID", "produce-1k", refuse, "UNKNOWN_TOPIC_ID"},
		{"refused by name", "produce-16k-renamed", refuse, "UNKNOWN_TOPIC_OR_PARTITION"},
		{"refused fetch", "fetch-1m-200-topics", refuse, "UNKNOWN_TOPIC_ID"},
		{"refused metadata", "metadata-named", refuse, "UNKNOWN_TOPIC_OR_PARTITION"},
		{"one partition refused", "produce-1m-16-partitions", func(s *stub) { s.load.partitions-- }, "partition 15"},
		{"records cut short", "fetch-64k", func(s *stub) { s.batch = s.batch[:100] }, "got 100 record bytes"},
		{"a fetched byte changed", "fetch-1m", flipLastByte, "record bytes that are not"},
		{"a produced byte changed", "produce-1m", flipLastByte, "CORRUPT_MESSAGE"},
		{"a topic left out", "metadata-all", func(s *stub) { s.topics = s.topics[1:] }, "is missing"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l := must(selectLoads(tc.load, ""))(t)[0]
			l.connections, l.topics = 1, min(l.topics, 200)
			s := must(startStub(l, nil))(t)
			defer s.close()
			d := must(connect(t.Context(), s, entrance{bootstrap: s.address()}))(t)
			defer d.close()
			must(d.run(t.Context(), 0))(t)

			d.close()
			d.stub = must(startStub(l, nil, tc.fault))(t)
			defer d.stub.close()
			d.clients[0] = must(dial(t.Context(), d.stub.address(), nil, l))(t)
			if _, err := d.run(t.Context(), 0); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Fatalf("got %v, want an error with %q", err, tc.want)
			}
		})
	}
}

func TestALoadFailsOnAnotherTopicsResponse(t *testing.T) {
	err := checkOutcomes([]outcome{{topic: topicRef{name: "orders"}}}, []topicRef{{name: "woven.orders"}}, 1, nil)
	if err == nil {
		t.Fatal("a response that was not renamed back passed")
	}
}

func TestARealClientReadsTheStub(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s := must(startStub(load{topics: 3, partitions: 2, partitionBytes: kib}, nil))(t)
	defer s.close()
	client := must(kgo.NewClient(kgo.SeedBrokers(s.address())))(t)
	defer client.Close()

	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{TopicID: s.topics[2].id}, {TopicID: [16]byte{9}}}
	topics := must(request.RequestWith(ctx, client))(t).Topics
	if len(topics) != 2 || orEmpty(topics[0].Topic) != topicName(2) || !errors.Is(kerr.ErrorForCode(topics[1].ErrorCode), kerr.UnknownTopicID) {
		t.Errorf("Metadata by ID gave %+v", topics)
	}
	request.Topics = []kmsg.MetadataRequestTopic{}
	if got := must(request.RequestWith(ctx, client))(t); len(got.Topics) != 0 || len(got.Brokers) != 1 {
		t.Errorf("Metadata for no topics gave %+v", got)
	}

	fetched := &kmsg.FetchResponseTopicPartition{RecordBatches: s.batch}
	partition, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, fetched, kgo.DefaultDecompressor(), nil)
	if partition.Err != nil || len(partition.Records) != 1 {
		t.Errorf("the batch holds %d records: %v", len(partition.Records), partition.Err)
	}
}

func TestAMissingContenderIsAnError(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, name := range []string{haproxy, haproxyTuned, haproxyCopying, weaver, "nginx"} {
		o := options{contenders: "direct," + name, weaver: filepath.Join(t.TempDir(), "absent")}
		if _, err := findContenders(t.Context(), o, t.TempDir()); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want an error that names it", name, err)
		}
	}
}

func TestTheReportComparesWithinRounds(t *testing.T) {
	rounds := func(micros ...time.Duration) (samples []sample) {
		for _, n := range micros {
			samples = append(samples, sample{p50: n * time.Microsecond, p99: 2 * n * time.Microsecond})
		}
		return samples
	}
	b := &bench{contenders: []contender{{name: direct}, {name: weaver}, {name: haproxy}}}
	results := []result{
		{load: load{name: "ping", table: latency}, samples: map[string][]sample{
			direct: rounds(10, 20, 30), weaver: rounds(40, 80, 50), haproxy: rounds(30, 50, 70),
		}},
		{load: load{name: "broken", table: latency}, err: errors.New("broken through weaver: refused")},
	}
	report := b.markdown(results)
	for _, want := range []string{"| ping | weaver | 30.0 (20.0 to 60.0) | 1.50 |", "FAILED: broken through weaver: refused"} {
		if !strings.Contains(report, want) {
			t.Errorf("%q is not in\n%s", want, report)
		}
	}
	if err := b.plot(results, filepath.Join(t.TempDir(), "results.svg")); err != nil {
		t.Error(err)
	}
}

func TestAJavaToolMustReportEveryRecord(t *testing.T) {
	const (
		progress = "900 records sent, 10.0 records/sec (0.01 MB/sec), 5.0 ms avg latency, 9.0 ms max latency.\n"
		produced = progress + "1000 records sent, 500.0 records/sec (0.49 MB/sec), 5.00 ms avg latency, 9.00 ms max latency, 4 ms 50th, 8 ms 95th, 9 ms 99th, 9 ms 99.9th.\n"
		consumed = "2027-01-01 10:00:00:000, 2027-01-01 10:00:04:000, 0.9766, 0.2441, 1000, 250.0000, 2000, 2000, 0.4883, 500.0000\n"
	)
	for output, summary := range map[string]*regexp.Regexp{produced: producerSummary, consumed: consumerSummary} {
		if s := must(parseSummary([]byte(output), summary, 1000))(t); s.seconds != 2 || s.bytes != 1000*kib {
			t.Errorf("got %+v from %s", s, output)
		}
		if _, err := parseSummary([]byte(output), summary, 1001); err == nil {
			t.Errorf("a missing record passed in %s", output)
		}
	}
}
