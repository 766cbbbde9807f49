//go:build interop

package interop

// Direct controls for the fault test: client behaviour that occurs without weaver.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestFranzFailsBufferedRecordsAfterACleanCloseWithoutWeaver(t *testing.T) {
	t.Parallel()
	topic := unique("control")
	createTopic(t, tokyo, topic, 1)
	produceDuringCloses := func(opts ...kgo.Opt) error {
		relay := startClosingRelay(t, tokyo.Bootstrap())
		client := newClient(t, tokyo, append(opts, kgo.Dialer(relay.dial), kgo.ManualFlushing())...)
		client.Produce(t.Context(), &kgo.Record{Topic: topic}, nil)
		must(t, client.Flush(patiently(t)))

		result := make(chan error, 1)
		client.Produce(t.Context(), &kgo.Record{Topic: topic}, func(_ *kgo.Record, err error) { result <- err })
		// The client has up to two open connections for Metadata, so at least two closes are of new ones.
		relay.pendingCloseCount.Store(4)
		eventually(t, func() error {
			client.ForceMetadataRefresh()
			if count := relay.pendingCloseCount.Load(); count > 0 {
				return fmt.Errorf("%d closes are pending", count)
			}
			return nil
		})
		must(t, client.Flush(patiently(t)))
		return <-result
	}
	if err := produceDuringCloses(); !errors.As(err, new(*kgo.ErrFirstReadEOF)) {
		t.Errorf("with default settings the record's error is %v, expected ErrFirstReadEOF; retryAfterCleanClose may be unnecessary", err)
	}
	must(t, produceDuringCloses(retryAfterCleanClose))
}

// closingRelay forwards connections to one broker. While pendingCloseCount is
// positive, it closes a connection with FIN after each response.
type closingRelay struct {
	listener          net.Listener
	pendingCloseCount atomic.Int32
}

func startClosingRelay(t *testing.T, brokerAddress string) *closingRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &closingRelay{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, brokerAddress)
		}
	}()
	return r
}

func (r *closingRelay) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, r.listener.Addr().String())
}

func (r *closingRelay) serve(client net.Conn, brokerAddress string) {
	defer client.Close()
	broker, err := net.Dial("tcp", brokerAddress)
	if err != nil {
		return
	}
	defer broker.Close()
	go func() {
		_, _ = io.Copy(broker, client)
		broker.Close()
	}()
	var size uint32
	for binary.Read(io.TeeReader(broker, client), binary.BigEndian, &size) == nil {
		_, err := io.CopyN(client, broker, int64(size))
		if err != nil || r.pendingCloseCount.Add(-1) >= 0 {
			break
		}
	}
	closeCleanly(client)
}
