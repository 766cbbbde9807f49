// Package wire puts Kafka's frame headers around kmsg's messages, and takes them off.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// PrefixBytes is the size of a frame's length.
	PrefixBytes = 4
	// HeaderBytes is the size of the fields in a Header.
	HeaderBytes = 8
)

// Header is how every request starts.
type Header struct {
	Key         kmsg.Key
	Version     int16
	Correlation int32
}

func (h Header) String() string {
	if kmsg.RequestForKey(int16(h.Key)) == nil {
		return fmt.Sprintf("API key %d", h.Key)
	}
	return fmt.Sprintf("%s v%d", h.Key.Name(), h.Version)
}

// ReadHeader reads the first HeaderBytes of a request.
func ReadHeader(frame []byte) Header {
	return Header{
		Key:         kmsg.Key(binary.BigEndian.Uint16(frame)),
		Version:     int16(binary.BigEndian.Uint16(frame[2:])),
		Correlation: int32(binary.BigEndian.Uint32(frame[4:])),
	}
}

// Request is a decoded request.
type Request struct {
	Correlation int32
	ClientID    *string
	Body        kmsg.Request
}

// DecodeRequest decodes a frame without its length. The result aliases the frame.
func DecodeRequest(frame []byte) (Request, error) {
	if len(frame) < HeaderBytes {
		return Request{}, errors.New("a frame is too short for a request header")
	}
	header := ReadHeader(frame)
	body := kmsg.RequestForKey(int16(header.Key))
	if body == nil {
		return Request{}, fmt.Errorf("%s is unknown", header)
	}
	body.SetVersion(header.Version)
	r := kbin.Reader{Src: frame[HeaderBytes:]}
	clientID := r.NullableString()
	if body.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() || body.ReadFrom(r.Src) != nil {
		return Request{}, fmt.Errorf("a %s request cannot be decoded", header)
	}
	return Request{Correlation: header.Correlation, ClientID: clientID, Body: body}, nil
}

// Frame encodes the request, with its length.
func (r Request) Frame() []byte {
	frame := make([]byte, PrefixBytes, 256)
	frame = kbin.AppendInt16(frame, r.Body.Key())
	frame = kbin.AppendInt16(frame, r.Body.GetVersion())
	frame = kbin.AppendInt32(frame, r.Correlation)
	frame = kbin.AppendNullableString(frame, r.ClientID)
	if r.Body.IsFlexible() {
		frame = append(frame, 0)
	}
	return Seal(r.Body.AppendTo(frame))
}

// DecodeResponse decodes the answer to r from a frame without its length.
func (r Request) DecodeResponse(frame []byte) (kmsg.Response, error) {
	return r.DecodeResponseInto(r.Body.ResponseKind(), frame)
}

// DecodeResponseInto is DecodeResponse for a type that stands in for kmsg's, and has the request's version.
func (r Request) DecodeResponseInto(resp kmsg.Response, frame []byte) (kmsg.Response, error) {
	reader := kbin.Reader{Src: frame}
	if reader.Int32() != r.Correlation {
		return nil, errors.New("a response does not belong to its request")
	}
	if hasHeaderTags(resp) {
		kmsg.SkipTags(&reader)
	}
	// A broker refuses a version of ApiVersions in version 0.
	if resp.Key() == int16(kmsg.ApiVersions) && len(reader.Src) >= 2 && binary.BigEndian.Uint16(reader.Src) == unsupportedVersion {
		resp.SetVersion(0)
	}
	if !reader.Ok() || resp.ReadFrom(reader.Src) != nil {
		return nil, fmt.Errorf("a %s response cannot be decoded", kmsg.NameForKey(resp.Key()))
	}
	return resp, nil
}

const unsupportedVersion = 35

// ResponseFrame encodes a response, with its length.
func ResponseFrame(correlation int32, resp kmsg.Response) []byte {
	frame := kbin.AppendInt32(make([]byte, PrefixBytes, 768), correlation)
	if hasHeaderTags(resp) {
		frame = append(frame, 0)
	}
	return Seal(resp.AppendTo(frame))
}

// A client must read an ApiVersions response before it knows any version.
func hasHeaderTags(resp kmsg.Response) bool {
	return resp.IsFlexible() && resp.Key() != int16(kmsg.ApiVersions)
}

// Seal writes a frame's length into its first PrefixBytes.
func Seal(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-PrefixBytes))
	return frame
}
