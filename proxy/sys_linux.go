package proxy

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Every descriptor here is non-blocking, so the calls are raw: they spare the
// scheduler's bookkeeping, and its thread hand-overs during long copies.

const canSplice = true

func result(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func sysRead(fd int, p []byte) (int, error) {
	return result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0))
}

// vectors is the scratch space of a gathering write.
type vectors struct{ list []unix.Iovec }

func (v *vectors) write(fd int, pieces [][]byte, more bool) (int, error) {
	flags := uintptr(unix.MSG_NOSIGNAL)
	if more {
		flags |= unix.MSG_MORE
	}
	if len(pieces) == 1 {
		p := pieces[0]
		return result(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0))
	}
	v.list = v.list[:0]
	for _, piece := range pieces {
		vector := unix.Iovec{Base: &piece[0]}
		vector.SetLen(len(piece))
		v.list = append(v.list, vector)
	}
	defer clear(v.list)
	message := unix.Msghdr{Iov: &v.list[0]}
	message.SetIovlen(len(v.list))
	return result(unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags))
}

func sysSplice(from, to, n int, more bool) (int, error) {
	flags := uintptr(unix.SPLICE_F_MOVE | unix.SPLICE_F_NONBLOCK)
	if more {
		flags |= unix.SPLICE_F_MORE
	}
	return result(unix.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(n), flags))
}

func openPipe() *pipe {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	p := &pipe{readEnd: ends[0], writeEnd: ends[1]}
	if _, err := unix.FcntlInt(uintptr(p.readEnd), unix.F_SETPIPE_SZ, pipeBytes); err != nil {
		p.close() // a small pipe costs more than copying
		return nil
	}
	return p
}
