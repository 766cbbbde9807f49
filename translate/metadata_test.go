package translate_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

var metadataVersions = kmsg.NewPtrMetadataResponse().MaxVersion() + 1

func randomMetadata(r *rand.Rand, version int16) *kmsg.MetadataResponse {
	text := func() *string { return new(fmt.Sprintf("%0*d", r.IntN(200), r.IntN(100))) }
	maybe := func() *string { return []*string{nil, text()}[r.IntN(2)] }
	code := func() int16 { return []int16{0, 0, 0, 3, 5, 9, -1}[r.IntN(7)] }
	brokers := func() (list []int32) {
		for range r.IntN(4) {
			list = append(list, r.Int32N(6)-1)
		}
		return list
	}
	tags := func() (tags kmsg.Tags) {
		for range max(r.IntN(8)-5, 0) {
			tags.Set(r.Uint32N(300), []byte(*text()))
		}
		return tags
	}
	resp := &kmsg.MetadataResponse{
		Version: version, ThrottleMillis: r.Int32(), ClusterID: maybe(), ControllerID: r.Int32N(5),
		AuthorizedOperations: r.Int32(), ErrorCode: code(), UnknownTags: tags(),
	}
	for _, id := range brokers() {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: id, Host: *text(), Port: r.Int32(), Rack: maybe(), UnknownTags: tags()})
	}
	for range r.IntN(4) {
		topic := kmsg.MetadataResponseTopic{
			ErrorCode: code(), Topic: maybe(), TopicID: translate.TopicID{1, byte(r.Int())},
			IsInternal: r.IntN(2) == 0, AuthorizedOperations: r.Int32(), UnknownTags: tags(),
		}
		for _, number := range r.Perm([]int{0, 1, 3, 130}[r.IntN(4)]) {
			topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{
				ErrorCode: code(), Partition: int32(number), Leader: r.Int32N(6) - 1, LeaderEpoch: r.Int32(),
				Replicas: brokers(), ISR: brokers(), OfflineReplicas: brokers(), UnknownTags: tags(),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// bothMetadata reads the same bytes with weaver's decoder and with kmsg's.
func bothMetadata(encoded []byte, version int16) (ours *translate.Metadata, oracle *kmsg.MetadataResponse, err, oracleErr error) {
	ours, oracle = new(translate.Metadata), new(kmsg.MetadataResponse)
	ours.Version, oracle.Version = version, version
	return ours, oracle, ours.ReadFrom(encoded), oracle.ReadFrom(encoded)
}

func codeSet(resp any) []int16 { return slices.Compact(slices.Sorted(translate.ErrorCodes(resp))) }

func TestMetadataGivesTheSameBytesAsKmsgFromAnyVersionToAny(t *testing.T) {
	t.Parallel()
	shown := &translate.VirtualBrokers{Cluster: ids, Listed: map[int32]bool{int32(ids.Node(0)): true, int32(ids.Node(2)): true}}
	for from := range metadataVersions {
		r := rand.New(rand.NewPCG(3, uint64(from)))
		for round := range 10 * metadataVersions {
			ours, oracle, err, oracleErr := bothMetadata(randomMetadata(r, from).AppendTo(nil), from)
			if err != nil || oracleErr != nil || !slices.Equal(codeSet(ours), codeSet(oracle)) {
				t.Fatalf("v%d: %v with codes %v, want %v with %v", from, err, codeSet(ours), oracleErr, codeSet(oracle))
			}
			for i, topic := range oracle.Topics {
				for j := range topic.Partitions {
					p := &topic.Partitions[j]
					if got := ours.Topics[i].Partitions.Epochs[p.Partition]; got != p.LeaderEpoch {
						t.Fatalf("v%d: epoch %d, want %d", from, got, p.LeaderEpoch)
					}
					if p.Leader >= 0 && p.Leader != 0 && p.Leader != 2 {
						p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
					}
					ids.NodeToVirtual(&p.Leader)
					ids.NodesToVirtual(p.Replicas, p.ISR, p.OfflineReplicas)
				}
				ours.Topics[i].Partitions = ours.Topics[i].Partitions.ToVirtual(shown)
			}
			ours.Version, oracle.Version = round%metadataVersions, round%metadataVersions
			if got, want := ours.AppendTo([]byte("head")), oracle.AppendTo([]byte("head")); !bytes.Equal(got, want) {
				t.Fatalf("v%d to v%d:\n got %x\nwant %x", from, ours.Version, got, want)
			}
			if !slices.Equal(codeSet(ours), codeSet(oracle)) {
				t.Fatalf("v%d to v%d: codes %v, want %v", from, ours.Version, codeSet(ours), codeSet(oracle))
			}
		}
	}
}

func TestMetadataThatIsCutShortIsAnError(t *testing.T) {
	t.Parallel()
	for version := range metadataVersions {
		encoded := randomMetadata(rand.New(rand.NewPCG(5, uint64(version))), version).AppendTo(nil)
		for size := 0; size < len(encoded); size += 1 + size/200 {
			if _, _, err, _ := bothMetadata(encoded[:size], version); err == nil {
				t.Fatalf("v%d: %d of %d bytes were taken for whole", version, size, len(encoded))
			}
		}
	}
}

// Whatever weaver takes from a broker, it must pass on with the same meaning.
func FuzzMetadata(f *testing.F) {
	for version := range metadataVersions {
		for seed := range uint64(8) {
			if encoded := randomMetadata(rand.New(rand.NewPCG(seed, uint64(version))), version).AppendTo(nil); len(encoded) < 1000 {
				f.Add(uint8(version), encoded)
			}
		}
	}
	f.Fuzz(func(t *testing.T, anyVersion uint8, encoded []byte) {
		version := int16(anyVersion) % metadataVersions
		ours, oracle, err, oracleErr := bothMetadata(encoded, version)
		if err != nil || oracleErr != nil {
			return
		}
		_, again, _, err := bothMetadata(ours.AppendTo(nil), version)
		if err != nil || !bytes.Equal(again.AppendTo(nil), oracle.AppendTo(nil)) {
			t.Fatalf("v%d: %v\n got %+v\nwant %+v", version, err, again, oracle)
		}
	})
}
