package configwatch

import (
	"encoding/binary"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	writeEvents     = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	directoryEvents = writeEvents | unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_EXCL_UNLINK
	noWatch         = -1
)

// notifier reads inotify, as fsnotify does not export IN_CLOSE_WRITE. It watches the
// directory of the path's target for new files, and the file itself in case it is a bind mount.
type notifier struct {
	path string
	fd   int // negative if inotify is not available

	name                      string // the target's, in its directory
	directoryWatch, fileWatch int
}

func newNotifier(path string) *notifier {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // without it, no event is reported
	n := &notifier{path: path, fd: fd, directoryWatch: noWatch, fileWatch: noWatch}
	n.updateWatches()
	return n
}

// updateWatches reports whether the path now leads to another directory or name.
func (n *notifier) updateWatches() (isRedirected bool) {
	target, err := filepath.EvalSymlinks(n.path)
	if err != nil {
		return false // the file may be created again where it was
	}
	previousWatch, previousName := n.directoryWatch, n.name
	n.name = filepath.Base(target)
	n.directoryWatch = n.replaceWatch(n.directoryWatch, filepath.Dir(target), directoryEvents)
	n.fileWatch = n.replaceWatch(n.fileWatch, target, writeEvents)
	return n.directoryWatch != previousWatch || n.name != previousName
}

func (n *notifier) replaceWatch(previous int, path string, mask uint32) int {
	current, _ := unix.InotifyAddWatch(n.fd, path, mask) // noWatch on an error
	if current != previous {
		n.removeWatch(previous)
	}
	return current
}

func (n *notifier) removeWatch(watch int) {
	if watch != noWatch {
		_, _ = unix.InotifyRmWatch(n.fd, uint32(watch))
	}
}

// readEvents returns what follows from last and the events since the previous call.
func (n *notifier) readEvents(last fileEvent) (event fileEvent, hasEvent bool) {
	event = last
	var buffer [4096]byte
	for {
		size, err := unix.Read(n.fd, buffer[:])
		if err != nil {
			break
		}
		for rest := buffer[:size]; len(rest) >= unix.SizeofInotifyEvent; {
			var header unix.InotifyEvent
			_, _ = binary.Decode(rest, binary.NativeEndian, &header) // the length was checked
			name := unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:][:header.Len])
			rest = rest[unix.SizeofInotifyEvent+header.Len:]
			if next, isRelevant := n.applyEvent(event, header, name); isRelevant {
				event, hasEvent = next, true
			}
		}
	}
	if n.updateWatches() {
		return eventReplaced, true
	}
	return event, hasEvent
}

func (n *notifier) applyEvent(last fileEvent, header unix.InotifyEvent, name string) (next fileEvent, isRelevant bool) {
	if header.Mask&unix.IN_Q_OVERFLOW != 0 {
		return noEvent, true
	}
	if watch := int(header.Wd); watch != n.fileWatch && (watch != n.directoryWatch || name != n.name) {
		return last, false
	}
	if header.Mask&(unix.IN_MOVED_TO|unix.IN_CREATE) != 0 {
		n.removeWatch(n.fileWatch) // it is on the previous file
		n.fileWatch = noWatch
	}
	switch {
	case header.Mask&unix.IN_MOVED_TO != 0:
		return eventReplaced, true
	case header.Mask&(unix.IN_CREATE|unix.IN_MODIFY) != 0:
		return eventModified, true
	case header.Mask&unix.IN_CLOSE_WRITE != 0 && last == eventModified:
		return eventClosed, true
	}
	return last, false
}

func (n *notifier) close() { _ = unix.Close(n.fd) }
