package router_test

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
)

func frameAt(version int16, req kmsg.Request) []byte {
	req.SetVersion(version)
	return wire.Request{Body: req}.Frame()
}

func claiming(size int32, frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(size)), frame[min(len(frame), wire.PrefixBytes):]...)
}

func TestABadFrameClosesItsConnectionAloneWithOneLogLine(t *testing.T) {
	c := newCore(t)
	bystander := c.atTokyo(t)
	produce, metadata := frameAt(9, coreProduce([]byte("x"), c.payments())), frameAt(4, coreMetadata("orders"))
	hugeList := slices.Clone(metadata)
	binary.BigEndian.PutUint32(hugeList[14:], 1<<30)

	for _, row := range []struct {
		name  string
		bytes []byte
		want  string
	}{
		{"a negative length", claiming(-5, nil), "negative length -5"},
		{"an empty frame", claiming(0, nil), "too short"},
		{"a length of 2 GiB", claiming(1<<31-1, nil), "too large"},
		{"a length alone, above every limit", claiming(101<<20, nil), "limits.produce_bytes"},
		{"a Metadata above its limit", claiming(9<<20, metadata), "limits.request_bytes"},
		{"a truncated frame", metadata[:len(metadata)-3], "middle of a frame"},
		{"a truncated frame that was being streamed", claiming(50<<20, produce), "middle of a frame"},
		{"an undecodable Produce", wire.Seal(slices.Clone(produce[:len(produce)-9])), "cannot be decoded"},
		{"a list that claims a billion topics", hugeList, "cannot be decoded"},
		{"an unknown key", []byte{0, 0, 0, 8, 0x7f, 0, 0, 0, 0, 0, 0, 1}, "API key 32512 is unknown"},
		{"a negative key", []byte{0, 0, 0, 8, 0xff, 0xff, 0, 0, 0, 0, 0, 1}, "is unknown"},
		{"a version from the future", frameAt(99, coreFetch()), "Fetch v99 is not supported"},
		{"a controller's API", frameAt(0, kmsg.NewPtrVoteRequest()), "only brokers and controllers"},
		{"TLS", []byte{0x16, 3, 1, 2, 0, 1}, "security.protocol"},
		{"HTTP", []byte("GET /metrics HTTP/1.1\r\n\r\n"), "HTTP request"},
	} {
		conn := c.Dial(t, 102)
		good := conn.Send(9, coreProduce(nil, c.payments()))
		if strings.Contains(row.name, "streamed") {
			conn.Receive(good) // the broker's connection is cut, so nothing is owed after that
		}
		if _, err := conn.Write(row.bytes); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(row.name, "truncated") {
			_ = conn.CloseWrite()
		}
		if !strings.Contains(row.name, "streamed") {
			conn.Receive(good)
		}
		conn.ExpectClosed()
		who := "client:" + conn.LocalAddr().String()
		testcluster.Eventually(t, row.name+" is logged", func() bool { return len(c.Logged(who)) > 0 })
		if lines := c.Logged(who); len(lines) != 1 || !strings.HasPrefix(lines[0], "warn") || !strings.Contains(lines[0], row.want) {
			t.Errorf("%s: want one warning with %q, got %q", row.name, row.want, lines)
		}
		testcluster.Do[*kmsg.ProduceResponse](bystander, 9, coreProduce(nil, c.payments()))
	}
}

func TestAClaimedLengthIsNotAllocated(t *testing.T) {
	c := newCore(t)
	twoTopics := frameAt(9, coreProduce(make([]byte, 5000), c.payments(), c.payments()))
	const conns = 50
	for range conns {
		if _, err := c.Dial(t, 102).Write(claiming(90<<20, twoTopics)); err != nil {
			t.Fatal(err)
		}
	}
	testcluster.Eventually(t, "all of it has arrived", func() bool { return c.Proxy.BufferedBytes() >= int64(conns*len(twoTopics)) })
	if held := c.Proxy.BufferedBytes(); held > int64(8*conns*len(twoTopics)) {
		t.Errorf("%d bytes are held for %d that were sent", held, conns*len(twoTopics))
	}
}

func TestAMalformedResponseEndsOnlyItsConnection(t *testing.T) {
	c := newCore(t)
	conn, bystander := c.atTokyo(t), c.Dial(t, c.Leader(c.london, "orders", 0))
	c.tokyo.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.Topics = []kmsg.FetchResponseTopic{{Topic: "hidden-keys"}}
		return resp, nil, true
	})
	conn.Send(12, coreFetch(c.payments()))
	conn.ExpectClosed()

	c.tokyo.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.ListOffsetsResponse{Version: 9, ThrottleMillis: 0x7f7f7f7f}, nil, true
	})
	conn = c.Dial(t, 102)
	conn.Send(9, coreProduce(nil, c.payments()))
	conn.ExpectClosed()
	if resp := testcluster.Do[*kmsg.ProduceResponse](bystander, 9, coreProduce(nil, named{name: "orders"})); resp.Topics[0].Partitions[0].ErrorCode != 0 {
		t.Errorf("the other cluster's client got %+v", resp)
	}
}

// No stream of bytes may make weaver panic or leak.
func FuzzConnection(f *testing.F) {
	cluster := testcluster.New(f, "london", kfake.SeedTopics(1, "backend-orders"))
	w := testcluster.Weave(f, "topics: [{name: orders, cluster: london, topic: backend-orders}]", cluster)
	orders := named{name: "orders"}
	f.Add(slices.Concat(frameAt(12, coreMetadata("orders")), frameAt(9, coreProduce([]byte("x"), orders)), frameAt(12, coreFetch(orders))))
	for key := range int16(kmsg.MaxKey + 1) {
		if req := kmsg.RequestForKey(key); req != nil {
			f.Add(frameAt(req.MaxVersion(), req))
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		conn := w.Dial(t, w.Leader(cluster, "backend-orders", 0))
		_, _ = conn.Write(stream)
		_ = conn.CloseWrite()
		// A request may ask to wait, so not every connection ends by itself.
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, conn)
		if lines := w.Logged("internal error"); len(lines) > 0 {
			t.Fatal(lines)
		}
		w.Logs.TakeAll()
	})
}
