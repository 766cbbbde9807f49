//go:build interop

package interop

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// logPipe is a FIFO whose content is copied to a file, unless it is blocked.
type logPipe struct {
	// Writer blocks while the pipe is full, like any inherited stderr.
	Writer *os.File

	t             *testing.T
	nonblockingFD int // for reading and filling
	output        *os.File

	mutex     sync.Mutex
	isBlocked bool
}

func startLogPipe(t *testing.T, outputPath string) *logPipe {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log.fifo")
	must(t, syscall.Mkfifo(path, 0o600))
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(t, err)
	writerFD, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
	must(t, err)
	output, err := os.OpenFile(outputPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	p := &logPipe{Writer: os.NewFile(uintptr(writerFD), path), t: t, nonblockingFD: fd, output: output}

	var copier sync.WaitGroup
	copier.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			p.copyAvailable()
		}
	})
	t.Cleanup(func() {
		copier.Wait()
		p.Unblock()
		must(t, errors.Join(p.Writer.Close(), syscall.Close(fd), output.Close()))
	})
	return p
}

// Block stops the copying, and fills the pipe with NUL bytes.
func (p *logPipe) Block() {
	p.setBlocked(true)
	for _, size := range []int{4096, 1} {
		var err error
		for err == nil {
			_, err = syscall.Write(p.nonblockingFD, make([]byte, size))
		}
		if !errors.Is(err, syscall.EAGAIN) {
			p.t.Fatalf("filling the log pipe: %v", err)
		}
	}
}

// Unblock empties the pipe, and resumes the copying.
func (p *logPipe) Unblock() {
	p.setBlocked(false)
	p.copyAvailable()
}

func (p *logPipe) setBlocked(isBlocked bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.isBlocked = isBlocked
}

func (p *logPipe) copyAvailable() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var buffer [4096]byte
	for !p.isBlocked {
		count, _ := syscall.Read(p.nonblockingFD, buffer[:])
		if count <= 0 {
			return
		}
		if _, err := p.output.Write(bytes.ReplaceAll(buffer[:count], []byte{0}, nil)); err != nil {
			p.t.Errorf("copying the log: %v", err)
		}
	}
}
