package proxy

const (
	maxPieces    = 1024 // the most that one writev takes
	stagingBytes = 32 << 10
)

// batch gathers the pieces of many frames for one system call.
type batch struct {
	to      *socket
	pieces  [][]byte
	staging [stagingBytes]byte
	staged  int
}

// Keep implements patch.Writer.
func (b *batch) Keep(piece []byte) {
	if len(piece) == 0 {
		return
	}
	if n := len(b.pieces); n > 0 {
		last := b.pieces[n-1]
		if cap(last)-len(last) >= len(piece) && &last[:len(last)+1][len(last)] == &piece[0] {
			b.pieces[n-1] = last[:len(last)+len(piece)]
			return
		}
	}
	if b.pieces = append(b.pieces, piece); len(b.pieces) == maxPieces {
		b.flush(false)
	}
}

// Add implements patch.Writer.
func (b *batch) Add(text []byte) {
	for len(text) > 0 {
		if b.staged == stagingBytes {
			b.flush(false)
		}
		n := copy(b.staging[b.staged:], text)
		b.staged += n
		b.Keep(b.staging[b.staged-n : b.staged])
		text = text[n:]
	}
}

// flush sends the pieces. With more set, the kernel may wait for what follows.
func (b *batch) flush(more bool) {
	if len(b.pieces) > 0 {
		b.to.write(b.pieces, more)
	}
	b.reset()
}

func (b *batch) reset() {
	clear(b.pieces)
	b.pieces, b.staged = b.pieces[:0], 0
}
