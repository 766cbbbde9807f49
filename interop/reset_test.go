//go:build interop

package interop

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// franz-go gives up on its records after a clean end that comes before any answer but that to ApiVersions.
func TestAStopResetsOnlyConnectionsThatHadNoRealAnswer(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			w := startWeaver(t, "")
			versions, metadata := kmsg.NewPtrApiVersionsRequest(), kmsg.NewPtrMetadataRequest()
			metadata.Version, metadata.Topics = 4, []kmsg.MetadataRequestTopic{}
			// The answers to the later ones show that weaver has accepted the first.
			silent, greeted, answered := dialAndAsk(t, w), dialAndAsk(t, w, versions), dialAndAsk(t, w, versions, metadata)

			must(t, w.Signal(signal))
			for name, c := range map[string]struct {
				conn net.Conn
				want error
			}{"silent": {silent, syscall.ECONNRESET}, "greeted": {greeted, syscall.ECONNRESET}, "answered": {answered, io.EOF}} {
				if _, err := c.conn.Read(make([]byte, 1)); !errors.Is(err, c.want) {
					t.Errorf("the %s connection ended with %v, want %v", name, err, c.want)
				}
			}
		})
	}
}

func dialAndAsk(t *testing.T, at endpoint, requests ...kmsg.Request) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", at.Bootstrap())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	for _, request := range requests {
		_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1))
		must(t, err)
		var size int32
		must(t, binary.Read(conn, binary.BigEndian, &size))
		_, err = io.CopyN(io.Discard, conn, int64(size))
		must(t, err)
	}
	return conn
}
