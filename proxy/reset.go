package proxy

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// A client may take a clean end before its first real answer for a wrong TLS or
// SASL setting: franz-go then fails its buffered records and leaves its group.
// It retries after a reset. So a socket resets when it is closed, by a kill
// too, until it has had such an answer or the client is itself at fault.

// resetOnClose is for a listener, whose accepted sockets inherit it.
func resetOnClose(_, _ string, listener syscall.RawConn) error {
	var err error
	controlErr := listener.Control(func(fd uintptr) {
		err = unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	})
	return errors.Join(controlErr, err)
}

// endCleanly undoes resetOnClose.
func (s *socket) endCleanly() {
	if !s.endsCleanly {
		s.endsCleanly = true
		_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{})
	}
}
