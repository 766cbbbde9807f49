// Package configwatch follows a config file, and loads it only when it is
// complete. It knows nothing of what a reload does.
//
// It polls through the path's links, which, unlike a watch on the file, survives
// a rename and the swap of a Kubernetes ConfigMap.
package configwatch

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
)

const (
	// pollInterval is also how long a file that was replaced must be unchanged before it is read.
	pollInterval = 500 * time.Millisecond
	// inPlaceDelay is that time for a file that was written in place, as its writer may open it again to append.
	inPlaceDelay = 2 * time.Second
)

const overrideAdvice = "if it is complete, send SIGHUP or replace it by a rename"

var (
	errChangedDuringRead = errors.New("the file changed while it was read; it will be read again")
	errTruncated         = errors.New("the file was written in place and lacks the end of the config in force, as if half written; " + overrideAdvice)
	errWriterUnknown     = errors.New("the file was written in place, and weaver cannot tell whether its writer has closed it; " + overrideAdvice)
)

// writerState says whether any process has the file open for writing.
type writerState uint8

const (
	writerUnknown writerState = iota
	writerOpen
	writerClosed
)

// fileEvent is the last thing that the operating system reported about the file.
type fileEvent uint8

const (
	noEvent       fileEvent = iota
	eventModified           // created or written, and not closed since
	eventClosed             // closed after eventModified
	eventReplaced           // by a rename, or the change of a link
)

// ReloadFunc applies the config that load returns, and logs the outcome.
type ReloadFunc func(load func() (*config.Config, error)) error

// Watcher follows one file. It is not safe for concurrent use.
type Watcher struct {
	path       string
	log        *zap.Logger
	notifier   *notifier
	findWriter func(path string) writerState
	hangUps    chan os.Signal

	info      os.FileInfo // at the last poll; nil if the file was missing
	lastEvent fileEvent   // of the last change
	changedAt time.Time
	isInPlace bool // the last change was not a rename
	isPending bool // the last change has not been handled
	isWaiting bool // for a writer, which has been logged

	loadedContent  []byte // by the last load
	appliedContent []byte // of the config in force
}

// New starts to follow path and SIGHUP. It precedes the first read, so that no change is missed.
func New(path string, log *zap.Logger) *Watcher {
	w := &Watcher{path: path, log: log, notifier: newNotifier(path), findWriter: findWriter, hangUps: make(chan os.Signal, 1)}
	signal.Notify(w.hangUps, syscall.SIGHUP)
	w.info, _ = os.Stat(path) // load reports the error
	return w
}

// LoadInitial loads the file for a start, once no writer has it open.
func (w *Watcher) LoadInitial() (*config.Config, error) {
	for startedAt := time.Now(); ; time.Sleep(pollInterval) {
		w.poll()
		state := w.checkWriter()
		if state == writerOpen {
			continue
		}
		// Without a way to see a writer, only the file's age shows that it is complete.
		if state == writerUnknown && w.isRegular() && time.Since(w.info.ModTime()).Abs() < inPlaceDelay &&
			min(time.Since(startedAt), time.Since(w.changedAt)) < inPlaceDelay {
			continue
		}
		cfg, err := w.load()
		if !errors.Is(err, errChangedDuringRead) {
			w.appliedContent = w.loadedContent
			return cfg, err
		}
	}
}

// Run calls reload on each SIGHUP and each complete change, until ctx ends.
func (w *Watcher) Run(ctx context.Context, reload ReloadFunc) {
	defer w.notifier.close()
	defer signal.Stop(w.hangUps)
	for {
		isForced := false
		select {
		case <-ctx.Done():
			return
		case <-w.hangUps:
			isForced = true
		case <-time.After(pollInterval):
		}
		w.poll()
		if isForced || w.isPending && w.isSettled() {
			w.reloadIfClosed(reload, isForced)
		}
	}
}

func (w *Watcher) isSettled() bool {
	if w.isInPlace {
		return time.Since(w.changedAt) >= inPlaceDelay
	}
	return time.Since(w.changedAt) >= pollInterval
}

func (w *Watcher) reloadIfClosed(reload ReloadFunc, isForced bool) {
	state := w.checkWriter()
	if state == writerOpen {
		w.isPending = true
		return
	}
	err := reload(func() (*config.Config, error) {
		isTrusted := isForced || !w.isInPlace
		cfg, err := w.load()
		switch {
		case isTrusted || w.loadedContent == nil:
			return cfg, err
		case config.IsTruncated(w.appliedContent, w.loadedContent):
			return nil, errTruncated
		case err == nil && state == writerUnknown && !bytes.Equal(w.appliedContent, w.loadedContent):
			return nil, errWriterUnknown
		}
		return cfg, err
	})
	if err == nil {
		w.appliedContent = w.loadedContent
	}
}

// poll records a change of the file, and reports whether there was one.
func (w *Watcher) poll() (hasChanged bool) {
	previous := w.info
	w.info, _ = os.Stat(w.path) // load reports the error
	event, hasEvent := w.notifier.readEvents(w.lastEvent)
	switch {
	case hasEvent:
		w.isInPlace = event != eventReplaced
		w.info, _ = os.Stat(w.path) // the event may be later than the first Stat
	case isUnchanged(previous, w.info):
		return false
	default:
		w.isInPlace = previous == nil || w.info == nil || os.SameFile(previous, w.info)
		if event != eventModified {
			event = noEvent // it describes an earlier change
		}
	}
	w.lastEvent, w.changedAt, w.isPending = event, time.Now(), true
	return true
}

// checkWriter also logs the start of a wait for a writer.
func (w *Watcher) checkWriter() writerState {
	state := writerUnknown
	if w.isRegular() {
		state = w.findWriter(w.path)
	}
	if state == writerUnknown && w.isRegular() {
		switch w.lastEvent {
		case eventModified:
			state = writerOpen
		case eventClosed:
			state = writerClosed
		case noEvent, eventReplaced:
		}
	}
	if state == writerOpen && !w.isWaiting {
		w.log.Warn("the config file is open for writing, and will be read once it is closed", zap.String("file", w.path))
	}
	w.isWaiting = state == writerOpen
	return state
}

func (w *Watcher) isRegular() bool { return w.info != nil && w.info.Mode().IsRegular() }

// load reads the file as the last poll found it. If it cannot, loadedContent is nil.
func (w *Watcher) load() (*config.Config, error) {
	w.isPending, w.loadedContent = false, nil
	file, err := os.Open(w.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := config.ReadContent(file)
	if err != nil {
		return nil, err
	}
	if w.isRegular() && w.poll() {
		return nil, errChangedDuringRead
	}
	w.loadedContent = content
	return config.LoadContent(w.path, content)
}

func isUnchanged(previous, current os.FileInfo) bool {
	if previous == nil || current == nil {
		return previous == current
	}
	// A pipe's time changes as it is read.
	return os.SameFile(previous, current) &&
		(!current.Mode().IsRegular() || previous.Size() == current.Size() && previous.ModTime().Equal(current.ModTime()))
}
