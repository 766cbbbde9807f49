//go:build interop && compat

package interop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
)

const driverPartitions, recordsPerRound = 3, 20

// check has a client create, list, write and read two topics. It returns the
// table's cell.
func (d driver) check(t *testing.T, l layout) string {
	s := newStage(t, l, unique("compat"))
	d.checkCreate(t, s)
	d.checkList(t, s)

	group := s.prefix + "-group"
	join := func() *program {
		return d.start(t, append([]string{"consume", s.at.Bootstrap(), group}, s.names()...)...)
	}
	want := d.checkProduce(t, s, nil)
	first := join()
	if d.kip848 && l.mixed && !d.fallsBack {
		checkProtocolRefused(t, first)
		return "refused"
	}
	s.awaitRead(t, group, want, first)

	// Each partition changes hands at least once, so every commit is read back.
	second := join()
	protocol := s.awaitMembers(t, group, 2)
	want = d.checkProduce(t, s, want)
	s.awaitRead(t, group, want, first, second)
	if len(second.Lines()) == 0 {
		t.Fatal("the second member read nothing")
	}

	first.Finish()
	s.awaitMembers(t, group, 1)
	want = d.checkProduce(t, s, want)
	s.awaitRead(t, group, want, first, second)
	mustHoldRecords(t, "the members", append(first.Lines(), second.Finish()...), want)

	if wantKIP848 := d.kip848 && !l.mixed; wantKIP848 != (protocol == "consumer") {
		t.Fatalf("the group used the %s protocol", protocol)
	}
	if d.kip848 && l.mixed {
		return "yes, as classic"
	}
	return "yes"
}

func (d driver) checkCreate(t *testing.T, s stage) {
	d.run(t, "", append([]string{"create", s.at.Bootstrap()}, s.names()...)...)
	for _, topic := range s.topics {
		awaitTopic(t, topic.cluster, topic.backendName)
		if d.autoCreates {
			grown, err := newAdmin(t, topic.cluster).UpdatePartitions(patiently(t), driverPartitions, topic.backendName)
			must(t, err)
			must(t, grown.Error())
		}
		eventually(t, func() error {
			if got := len(endOffsets(t, topic.cluster, topic.backendName)); got != driverPartitions {
				return fmt.Errorf("%s has %d partitions", topic.backendName, got)
			}
			return nil
		})
	}
}

func (d driver) checkList(t *testing.T, s stage) {
	listed := d.run(t, "", "list", s.at.Bootstrap())
	if s.direct() {
		listed = slices.DeleteFunc(listed, func(name string) bool { return !strings.HasPrefix(name, s.prefix) })
	}
	if slices.Sort(listed); !slices.Equal(listed, s.names()) {
		t.Fatalf("listed %q, want %q", listed, s.names())
	}
}

// checkProduce writes a round of records after those written before, and
// checks the clusters' own logs. It returns all the records, as a driver prints them.
func (d driver) checkProduce(t *testing.T, s stage, before []string) []string {
	var input strings.Builder
	want, start := slices.Clone(before), len(before)/len(s.topics)/driverPartitions
	for offset := start; offset < start+recordsPerRound; offset++ {
		for i, topic := range s.topics {
			for partition := range driverPartitions {
				// Clients leave a batch uncompressed unless that makes it smaller.
				key := fmt.Sprintf("%d.%d.%d", i, partition, offset)
				value := key + strings.Repeat("=", 200)
				fmt.Fprintln(&input, topic.name, partition, key, value)
				want = append(want, fmt.Sprint(topic.name, " ", partition, offset, " ", key, " ", value))
			}
		}
	}
	d.run(t, input.String(), "produce", s.at.Bootstrap())

	var stored []string
	for _, topic := range s.topics {
		scanTopic(t, topic.cluster, topic.backendName, func(r *kgo.Record) {
			if codec := kgo.CompressionCodecType(r.Attrs.CompressionType()); codec != kgo.CodecGzip {
				t.Fatalf("record %s has codec %d, want gzip", r.Key, codec)
			}
			stored = append(stored, recordLine(topic.name, r))
		})
	}
	mustHoldRecords(t, "the clusters", stored, want)
	return want
}

func recordLine(topic string, r *kgo.Record) string {
	return fmt.Sprintf("%s %d %d %s %s", topic, r.Partition, r.Offset, r.Key, r.Value)
}

func mustHoldRecords(t *testing.T, who string, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Fatalf("%s have the wrong records (-want +got):\n%.2000s", who, diff)
	}
}

// awaitRead waits until the members have read each record once between them,
// and committed it on its topic's cluster. The last member must be running.
func (s stage) awaitRead(t *testing.T, group string, want []string, members ...*program) {
	t.Helper()
	var got []string
	members[len(members)-1].Await(func([]string) error {
		got = nil
		for _, member := range members {
			got = append(got, member.Lines()...)
		}
		if len(got) < len(want) {
			return fmt.Errorf("%d of %d records were read", len(got), len(want))
		}
		return nil
	})
	mustHoldRecords(t, "the members", got, want)
	for _, topic := range s.topics {
		awaitGroupOffsets(t, topic.cluster, group, topic.backendName, endOffsets(t, topic.cluster, topic.backendName))
	}
}

func awaitGroupOffsets(t *testing.T, at endpoint, group, topic string, want map[int32]int64) {
	t.Helper()
	admin := newAdmin(t, at)
	eventually(t, func() error {
		offsets, err := admin.FetchOffsets(patiently(t), group)
		got := map[int32]int64{}
		for partition, offset := range offsets[topic] {
			got[partition] = offset.At
		}
		if err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("%s has the offsets %v of %s, want %v", group, got, topic, want)
		}
		return err
	})
}

// awaitMembers waits until a group is stable, with all the partitions shared
// among that many members. It returns the group's protocol.
func (s stage) awaitMembers(t *testing.T, group string, members int) (protocol string) {
	t.Helper()
	admin := newAdmin(t, s.at)
	eventually(t, func() error {
		var state string
		var shares []int // how many partitions each member has
		if described, _ := admin.DescribeConsumerGroups(patiently(t), group); len(described[group].Members) > 0 {
			protocol, state = "consumer", described[group].State
			for _, m := range described[group].Members {
				share := 0
				m.Assignment.Each(func(string, int32) { share++ })
				shares = append(shares, share)
			}
		} else {
			described, err := admin.DescribeGroups(patiently(t), group)
			if err != nil {
				return err
			}
			protocol, state = "classic", described[group].State
			for _, m := range described[group].Members {
				share := 0
				if assigned, ok := m.Assigned.AsConsumer(); ok {
					for _, topic := range assigned.Topics {
						share += len(topic.Partitions)
					}
				}
				shares = append(shares, share)
			}
		}
		total := 0
		for _, share := range shares {
			total += share
		}
		if state != "Stable" || len(shares) != members || slices.Contains(shares, 0) || total != len(s.topics)*driverPartitions {
			return fmt.Errorf("the %s group is %s, and its members have %v partitions", protocol, state, shares)
		}
		return nil
	})
	return protocol
}

// checkProtocolRefused checks that a member gives up on KIP-848 by itself, and says why.
func checkProtocolRefused(t *testing.T, member *program) {
	if err := member.Wait(patiently(t)); err == nil || !member.Exited() {
		t.Fatalf("the member was not refused: %v", err)
	}
	if said := member.Stderr(); !strings.Contains(said, "UnsupportedVersionException") && !strings.Contains(said, "API version not supported") {
		t.Fatal("the member gave another reason")
	}
}
