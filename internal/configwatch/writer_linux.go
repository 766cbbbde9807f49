package configwatch

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// remoteFileSystems may have writers that this kernel does not know of, and some deny every lease.
var remoteFileSystems = []uint32{
	unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC,
}

// findWriter asks for a read lease, which Linux denies while the file is open for
// writing. Only the file's owner, or a process with CAP_LEASE, may ask.
func findWriter(path string) writerState {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return writerUnknown
	}
	defer func() { _ = unix.Close(fd) }() // which ends the lease
	var fileSystem unix.Statfs_t
	if unix.Fstatfs(fd, &fileSystem) != nil || slices.Contains(remoteFileSystems, uint32(fileSystem.Type)) {
		return writerUnknown
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		return writerClosed
	case errors.Is(err, unix.EAGAIN):
		return writerOpen
	}
	return writerUnknown
}
