package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxFrameBytes = 100 * mib

// A wire reads and writes frames as a head, which ends with the correlation
// ID, and a body, which is the same in every repeat of a request.
type wire struct {
	net.Conn
	in  *bufio.Reader
	out []byte
}

func newWire(conn net.Conn, l load) *wire {
	size := min(2*l.frameBytes()+4*kib, 256*kib)
	return &wire{Conn: conn, in: bufio.NewReaderSize(conn, size)}
}

func (w *wire) write(head, body []byte) error {
	w.out = binary.BigEndian.AppendUint32(w.out[:0], uint32(len(head)+len(body)))
	w.out = append(w.out, head...)
	if len(body) > 8*kib {
		_, err := (&net.Buffers{w.out, body}).WriteTo(w.Conn)
		return err
	}
	// TLS has no writev, and a small frame should be one record.
	w.out = append(w.out, body...)
	_, err := w.Write(w.out)
	return err
}

// readHead fills head from the next frame and returns the size of its body.
func (w *wire) readHead(head []byte) (int, error) {
	start, err := w.in.Peek(4 + len(head))
	if err != nil {
		return 0, err
	}
	size := int(binary.BigEndian.Uint32(start))
	if size < len(head) || size > maxFrameBytes {
		return 0, fmt.Errorf("a frame claims %d bytes", size)
	}
	copy(head, start[4:])
	_, err = w.in.Discard(len(start))
	return size - len(head), err
}

// readBody reads a body and reports whether it equals known. If it does, nothing
// is allocated or copied, so checking every byte costs one comparison.
func (w *wire) readBody(size int, known []byte) (body []byte, same bool, err error) {
	matched := 0
	for size == len(known) {
		if _, err := w.in.Peek(1); err != nil {
			return nil, false, err
		}
		// Neither call can fail on bytes that are buffered.
		chunk, _ := w.in.Peek(min(w.in.Buffered(), size-matched))
		if !bytes.HasPrefix(known[matched:], chunk) {
			break
		}
		_, _ = w.in.Discard(len(chunk))
		if matched += len(chunk); matched == size {
			return known, true, nil
		}
	}
	body = make([]byte, size)
	copy(body, known[:matched])
	_, err = io.ReadFull(w.in, body[matched:])
	return body, false, err
}

// responseHasTags reports whether tagged fields follow a response's correlation ID.
func responseHasTags(response kmsg.Response) bool {
	return response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16()
}

// recordBatch returns a valid batch from an idempotent producer, within a few bytes of size.
func recordBatch(size int) []byte {
	const (
		headerBytes    = 61
		recordOverhead = 9
		lengthEnd      = 12
		crcEnd         = 21
	)
	record := kmsg.Record{Value: make([]byte, max(size-headerBytes-recordOverhead, 0))}
	_, _ = rand.NewChaCha8([32]byte{}).Read(record.Value) // never fails
	record.Length = int32(len(record.AppendTo(nil)) - 1)  // less the length itself, so far one byte

	batch := kmsg.RecordBatch{Magic: 2, ProducerID: 1 << 62, NumRecords: 1, Records: record.AppendTo(nil)}
	batch.Length = int32(headerBytes + len(batch.Records) - lengthEnd)
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}
