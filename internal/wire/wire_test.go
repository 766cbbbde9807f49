package wire_test

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/wire"
)

// Whatever decodes must encode to something that decodes to the same.
func FuzzDecodeRequest(f *testing.F) {
	for key := range int16(kmsg.MaxKey + 1) {
		if req := kmsg.RequestForKey(key); req != nil {
			req.SetVersion(req.MaxVersion())
			f.Add(wire.Request{ClientID: new("app"), Body: req}.Frame()[wire.PrefixBytes:])
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		req, err := wire.DecodeRequest(frame)
		if err != nil || req.Body.GetVersion() < 0 || req.Body.GetVersion() > req.Body.MaxVersion() {
			return
		}
		encoded := req.Frame()
		again, err := wire.DecodeRequest(encoded[wire.PrefixBytes:])
		if err != nil || !bytes.Equal(again.Frame(), encoded) {
			t.Fatalf("%x does not survive a round trip: %v", encoded, err)
		}
	})
}
