package translate_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/patch"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

type walk func(data []byte, size int, resumed bool, edits *patch.List) (pass int, err error)

func requestWalk(h wire.Header) walk {
	relay := translate.Relay{Cluster: ids, Scope: testScope{}}
	return func(data []byte, size int, _ bool, edits *patch.List) (int, error) {
		_, err := relay.Request(h, data, size, edits)
		return size, err
	}
}

func responseWalk(h wire.Header) walk {
	relay := translate.Relay{Cluster: ids, Scope: testScope{}}
	return func(data []byte, size int, resumed bool, edits *patch.List) (int, error) {
		return relay.Response(h, data, size, resumed, edits)
	}
}

// feed shows a frame to walk as the proxy would, with arrive saying how much more has come.
func feed(walk walk, frame []byte, arrive func() int) (out []byte, inParts bool, err error) {
	body := bytes.Clone(frame[wire.PrefixBytes:])
	var edits patch.List
	for done, arrived := 0, 0; out == nil || done < len(body); {
		arrived = min(len(body), max(arrived, done)+arrive())
		edits.Reset()
		pass, err := walk(body[done:arrived:arrived], len(body)-done, out != nil, &edits)
		if arrived < len(body) && (errors.Is(err, translate.ErrShort) || errors.Is(err, translate.ErrNeedWhole)) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		if out == nil {
			out = binary.BigEndian.AppendUint32(nil, uint32(len(body)+edits.Growth()))
		} else if inParts = true; edits.Growth() != 0 {
			return nil, false, errors.New("the length changed after it had gone out")
		}
		out = edits.AppendTo(out, body[done:done+pass])
		done += pass
	}
	return out, inParts, nil
}

func allAtOnce() int { return 1 << 30 }

func eachVersion(visit func(kmsg.Key, int16)) {
	for _, key := range relayedKeys {
		for version := range key.Request().MaxVersion() + 1 {
			visit(key, version)
		}
	}
}

// cuts returns ways for a frame to arrive: in two parts at every point, byte by byte, and at random.
func cuts(size int, random *rand.Rand) []func() int {
	ways := []func() int{allAtOnce, func() int { return 1 }, func() int { return 1 + random.IntN(64) }}
	for first := 1; first < size; first++ {
		ways = append(ways, func() (n int) { n, first = first, size; return n })
	}
	return ways
}

func TestRelayGivesTheSameBytesAsKmsgHoweverTheStreamIsCut(t *testing.T) {
	t.Parallel()
	eachVersion(func(key kmsg.Key, version int16) {
		t.Run(fmt.Sprintf("%s v%d", key.Name(), version), func(t *testing.T) {
			g := generator{Rand: rand.New(rand.NewPCG(uint64(key), uint64(version))), recordBytes: 40, from: topics}
			for round := range 60 {
				e := g.exchange(key, version, testEndpoint)
				requestCuts, responseCuts := cuts(len(e.request), g.Rand), cuts(len(e.response), g.Rand)
				if round >= 6 { // every point takes time that grows with the square of the size
					requestCuts, responseCuts = requestCuts[:3:3], responseCuts[:3:3]
				}
				for i, cut := range requestCuts {
					if got, _, err := feed(requestWalk(e.header), e.request, cut); err != nil || !bytes.Equal(got, e.wantRequest) {
						t.Fatalf("request %d, cut %d: %v\n got %x\nwant %x", round, i, err, got, e.wantRequest)
					}
				}
				for i, cut := range responseCuts {
					got, inParts, err := feed(responseWalk(e.header), e.response, cut)
					if err != nil || !bytes.Equal(got, e.wantResponse) && (!inParts || !bytes.Equal(withoutBlank(e.sent, got), e.blanked)) {
						t.Fatalf("response %d, cut %d: %v\n got %x\nwant %x", round, i, err, got, e.wantResponse)
					}
				}
			}
		})
	})
}

func TestRelayRejectsEveryTruncatedFrame(t *testing.T) {
	t.Parallel()
	eachVersion(func(key kmsg.Key, version int16) {
		g := generator{Rand: rand.New(rand.NewPCG(7, uint64(version))), recordBytes: 10, from: topics}
		e := g.exchange(key, version, testEndpoint)
		for what, c := range map[string]struct {
			walk  func(wire.Header) walk
			frame []byte
		}{"request": {requestWalk, e.request}, "response": {responseWalk, e.response}} {
			for end := wire.PrefixBytes; end < len(c.frame); end++ {
				if _, _, err := feed(c.walk(e.header), c.frame[:end], allAtOnce); !errors.Is(err, translate.ErrMalformed) {
					t.Fatalf("%s %s cut to %d of %d bytes: got %v", e.header, what, end, len(c.frame), err)
				}
			}
		}
	})
}

func TestRelayDeclinesAFetchFromAReplica(t *testing.T) {
	for version := range kmsg.Fetch.Request().MaxVersion() + 1 {
		req := kmsg.NewPtrFetchRequest()
		req.Version, req.ReplicaID, req.ReplicaState.ID = version, 1, 1
		frame := wire.Request{Body: req}.Frame()
		if _, _, err := feed(requestWalk(wire.ReadHeader(frame[wire.PrefixBytes:])), frame, allAtOnce); !errors.Is(err, translate.ErrDeclined) {
			t.Errorf("v%d: got %v", version, err)
		}
	}
}

func addSeeds(f *testing.F, frame func(exchange) []byte) {
	eachVersion(func(key kmsg.Key, version int16) {
		g := generator{Rand: rand.New(rand.NewPCG(1, uint64(version))), recordBytes: 10, from: topics}
		e := g.exchange(key, version, testEndpoint)
		f.Add(uint8(key), uint8(version), uint8(9), frame(e)[wire.PrefixBytes:])
	})
}

func fuzzHeader(key, version uint8) (wire.Header, bool) {
	h := wire.Header{Key: kmsg.Key(key), Version: int16(version)}
	return h, translate.Relays(h.Key) && h.Version <= h.Key.Request().MaxVersion()
}

// namesOnly fails unless every topic in msg is one of the test's, as the given side names it.
func namesOnly(t *testing.T, msg any, known func(name string, id translate.TopicID) bool) {
	eachStruct(reflect.ValueOf(msg).Elem(), func(v reflect.Value) {
		if name, id := *fieldOf[string](v, "Topic"), *fieldOf[translate.TopicID](v, "TopicID"); v.FieldByName("TopicID").IsValid() && !known(name, id) {
			t.Fatalf("topic %q %x got through", name, id)
		}
	})
}

func FuzzRelayRequest(f *testing.F) {
	addSeeds(f, func(e exchange) []byte { return e.request })
	f.Fuzz(func(t *testing.T, _, _, step uint8, body []byte) {
		if len(body) < wire.HeaderBytes || body[0] != 0 || body[2] != 0 {
			return
		}
		h, ok := fuzzHeader(body[1], body[3])
		if !ok {
			return
		}
		out, _, err := feed(requestWalk(h), append(make([]byte, wire.PrefixBytes), body...), func() int { return 1 + int(step) })
		if err != nil {
			return
		}
		if req, err := wire.DecodeRequest(out[wire.PrefixBytes:]); err == nil {
			namesOnly(t, req.Body, func(name string, id translate.TopicID) bool {
				return testScope{}.ByBackendName([]byte(name)) != nil || testScope{}.ByID(ids.TopicToVirtual(id), 0) != nil
			})
		}
	})
}

func FuzzRelayResponse(f *testing.F) {
	addSeeds(f, func(e exchange) []byte { return e.response })
	f.Fuzz(func(t *testing.T, key, version, step uint8, body []byte) {
		h, ok := fuzzHeader(key, version)
		if !ok || len(body) < 4 {
			return
		}
		h.Correlation = int32(binary.BigEndian.Uint32(body))
		out, _, err := feed(responseWalk(h), append(make([]byte, wire.PrefixBytes), body...), func() int { return 1 + int(step) })
		if err != nil {
			return
		}
		if size := int(binary.BigEndian.Uint32(out)); size != len(out)-wire.PrefixBytes {
			t.Fatalf("the length says %d, and %d bytes follow", size, len(out)-wire.PrefixBytes)
		}
		sent := wire.Request{Correlation: h.Correlation, Body: h.Key.Request()}
		sent.Body.SetVersion(h.Version)
		if resp, err := sent.DecodeResponse(out[wire.PrefixBytes:]); err == nil {
			namesOnly(t, resp, func(name string, id translate.TopicID) bool {
				return testScope{}.ByName([]byte(name), 0) != nil || testScope{}.ByID(id, 0) != nil
			})
		}
	})
}
