package router

import (
	"fmt"
	"sync"
)

const (
	// bindingOverheadBytes estimates a binding's memory without its names: itself, its map entries and its grant.
	bindingOverheadBytes = 320
	// bindingChunkBytes is the unit in which a connection's bindings are counted. Its first chunk is free.
	bindingChunkBytes = 8 << 10
)

// bindingBudget bounds the memory for the topics that all connections have
// named. Past the limit, the connection that holds the most is closed.
type bindingBudget struct {
	mu         sync.Mutex
	totalBytes int
	bySession  map[*session]int
}

// charge adds size bytes to s, and closes connections until the total is within limit.
func (b *bindingBudget) charge(s *session, size, limit int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	held, isCounted := b.bySession[s]
	if !isCounted {
		return // it is closing
	}
	b.bySession[s] = held + size
	b.totalBytes += size
	for b.totalBytes > limit {
		largest := s
		for other, held := range b.bySession {
			if held > b.bySession[largest] {
				largest = other
			}
		}
		largest.conn.Close(fmt.Errorf("the topics that it has named take %d bytes, the most of any connection, and all connections together exceed %d bytes, half of limits.buffered_bytes",
			b.bySession[largest], limit))
		b.totalBytes -= b.bySession[largest]
		delete(b.bySession, largest)
	}
}

// register starts to count s, until the returned function is called.
func (b *bindingBudget) register(s *session) (release func() bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bySession == nil {
		b.bySession = map[*session]int{}
	}
	b.bySession[s] = 0
	return func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.totalBytes -= b.bySession[s]
		delete(b.bySession, s)
		return true
	}
}

// chargeBinding counts a binding that the scope did not have before.
func (sc *scope) chargeBinding(p place) {
	previousChunks := sc.bindingBytes / bindingChunkBytes
	sc.bindingBytes += bindingOverheadBytes + len(p.name) + len(p.topic)
	if sc.bindingBytes/bindingChunkBytes == previousChunks {
		return
	}
	s := sc.session
	if previousChunks == 0 {
		s.watches.set(bindingRelease, s.router.bindingBudget.register(s))
	}
	s.router.bindingBudget.charge(s, bindingChunkBytes, s.weave.config.Limits.BufferedBytes/2)
}
