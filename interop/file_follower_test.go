//go:build interop

package interop

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

// fileFollower reads each line of a growing file once.
type fileFollower struct {
	t           testing.TB
	reader      *bufio.Reader
	partialLine string
}

// followFile starts at the beginning of the file at path, which it creates if necessary.
func followFile(t testing.TB, path string) *fileFollower {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return &fileFollower{t: t, reader: bufio.NewReader(file)}
}

// ReadNewLines returns the lines that were completed since the last call.
func (f *fileFollower) ReadNewLines() (lines []string) {
	f.t.Helper()
	for {
		text, err := f.reader.ReadString('\n')
		f.partialLine += text
		if errors.Is(err, io.EOF) {
			return lines
		}
		must(f.t, err)
		lines = append(lines, strings.TrimSuffix(f.partialLine, "\n"))
		f.partialLine = ""
	}
}
