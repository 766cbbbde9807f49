package proxy

import (
	"sync/atomic"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"
)

// buffer is a queue of bytes that has memory only while it has bytes, and
// counts that memory against the budget.
type buffer struct {
	data   []byte
	start  int
	budget *atomic.Int64
}

func (b *buffer) len() int      { return len(b.data) - b.start }
func (b *buffer) bytes() []byte { return b.data[b.start:] }
func (b *buffer) spare() int    { return cap(b.data) - len(b.data) }

// room returns n bytes of space after the last byte, for filled to claim.
func (b *buffer) room(n int) []byte {
	if b.spare() < n {
		grown := byteslice.Get(b.len() + n)
		grown = grown[:copy(grown, b.bytes())]
		b.release()
		b.data = grown
		b.budget.Add(int64(cap(grown)))
	}
	return b.data[len(b.data) : len(b.data)+n]
}

func (b *buffer) filled(n int) { b.data = b.data[:len(b.data)+n] }

func (b *buffer) append(p []byte) { b.filled(copy(b.room(len(p)), p)) }

func (b *buffer) discard(n int) {
	if b.start += n; b.len() == 0 {
		b.release()
	}
}

func (b *buffer) release() {
	if b.data != nil {
		b.budget.Add(-int64(cap(b.data)))
		byteslice.Put(b.data)
		b.data, b.start = nil, 0
	}
}
