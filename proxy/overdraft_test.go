package proxy

import "testing"

// The frame of a socket that waits for memory can end by other means before its turn comes.
func TestAnIdleSocketIsNotGivenTheOverdraft(t *testing.T) {
	server := &Server{}
	server.SetLimits(Limits{BufferedBytes: 100})
	l := &loop{server: server}
	conn := &Conn{loop: l, phase: starting}
	idle, waiting := &socket{conn: conn}, &socket{conn: conn, in: buffer{data: []byte{1}}}
	l.starved = []starvedSocket{{idle, 0}, {waiting, 200}}
	server.buffered.Store(200)
	server.starvedBytes.Store(200)
	l.feed()
	if idle.stream.overdraws || !waiting.stream.overdraws {
		t.Errorf("the idle socket overdraws: %v; the waiting one: %v", idle.stream.overdraws, waiting.stream.overdraws)
	}
}
