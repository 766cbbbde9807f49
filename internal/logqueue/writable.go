package logqueue

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// isWritable reports false for a pipe, socket or terminal that is full or has no reader.
func isWritable(output io.Writer) bool {
	file, ok := output.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return false
	}
	var events int16
	err = raw.Control(func(fd uintptr) {
		polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		if _, err := unix.Poll(polled, 0); err == nil {
			events = polled[0].Revents
		}
	})
	// macOS reports POLLNVAL for a device, such as a terminal.
	return err == nil && events&(unix.POLLOUT|unix.POLLNVAL) != 0 && events&(unix.POLLERR|unix.POLLHUP) == 0
}
