package proxy

import (
	"errors"

	"golang.org/x/sys/unix"
)

const canSplice = false

func sysRead(fd int, p []byte) (int, error) { return unix.Read(fd, p) }

type vectors struct{}

func (*vectors) write(fd int, pieces [][]byte, _ bool) (int, error) { return unix.Writev(fd, pieces) }

func sysSplice(_, _, _ int, _ bool) (int, error) { return 0, errors.ErrUnsupported }

func openPipe() *pipe { return nil }
