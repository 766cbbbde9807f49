package configwatch

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"
)

const lsofTimeout = 5 * time.Second

// writeAccess matches lsof's access field for a descriptor that is open to write, or to read and write.
var writeAccess = regexp.MustCompile(`(?m)^a[wu]$`)

// findWriter runs lsof, as macOS reports no close. Unless it runs as root, lsof
// sees only this user's processes, which says nothing of another user's file.
func findWriter(path string) writerState {
	file, err := os.Open(path)
	if err != nil {
		return writerUnknown
	}
	defer func() { _ = file.Close() }() // open until then, so that a working lsof lists something
	info, err := file.Stat()
	if err != nil {
		return writerUnknown
	}
	ctx, cancel := context.WithTimeout(context.Background(), lsofTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, "/usr/sbin/lsof", "-w", "-F", "a", "--", path).Output()
	userID := os.Geteuid()
	switch {
	case writeAccess.Match(output):
		return writerOpen
	case err == nil && (userID == 0 || userID == int(info.Sys().(*syscall.Stat_t).Uid)):
		return writerClosed
	}
	return writerUnknown
}
