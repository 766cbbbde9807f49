package configwatch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
)

const (
	configStart = "clusters: {london: {id: 1, bootstrap: \"kafka-a:9092\"}}\ntopics:\n  - {name: orders, cluster: london}\n"
	configEnd   = "  - {name: secret, allow: []}\n"
	addedRule   = "  - {name: added, allow: []}\n"
)

var errNotLoaded = errors.New("the watcher did not reload")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkReload runs one step of Run, without its delays.
func checkReload(t *testing.T, w *Watcher, isForced bool, expected error) {
	t.Helper()
	actual := errNotLoaded
	w.poll()
	if isForced || w.isPending {
		w.reloadIfClosed(func(load func() (*config.Config, error)) error {
			_, actual = load()
			return actual
		}, isForced)
	}
	if !errors.Is(actual, expected) {
		t.Fatalf("the result is %v, expected %v", actual, expected)
	}
}

func startWatcher(t *testing.T, hasLease bool) *Watcher {
	path := filepath.Join(t.TempDir(), "weaver.yaml")
	must(t, os.WriteFile(path, []byte(configStart+configEnd), 0o600))
	w := New(path, zap.NewNop())
	t.Cleanup(func() { w.notifier.close() })
	_, err := w.LoadInitial()
	must(t, err)
	if !hasLease {
		w.findWriter = func(string) writerState { return writerUnknown }
	}
	return w
}

func TestOnlyCompleteFilesAreLoaded(t *testing.T) {
	for name, hasLease := range map[string]bool{"as the file's owner": true, "as another user": false} {
		for method, prepare := range map[string]func(path string) error{
			"overwritten":           func(string) error { return nil },
			"removed and recreated": os.Remove,
			"backed up by a rename": func(path string) error { return os.Rename(path, path+"~") },
		} {
			t.Run(name+"/"+method, func(t *testing.T) {
				w := startWatcher(t, hasLease)
				must(t, prepare(w.path))
				file, err := os.Create(w.path)
				must(t, err)
				_, err = file.WriteString(configStart + configEnd)
				must(t, err)
				checkReload(t, w, false, errNotLoaded)
				checkReload(t, w, true, errNotLoaded)
				_, err = file.WriteString(addedRule)
				must(t, errors.Join(err, file.Close()))
				checkReload(t, w, false, nil)
				checkReload(t, w, false, errNotLoaded)

				must(t, prepare(w.path))
				must(t, os.WriteFile(w.path, []byte("# edited\n"+configStart+configEnd), 0o600))
				checkReload(t, w, false, errTruncated)
				checkReload(t, w, true, nil)

				must(t, os.WriteFile(w.path+".new", []byte(configStart), 0o600))
				must(t, os.Rename(w.path+".new", w.path))
				checkReload(t, w, false, nil)
			})
		}
	}
}

func TestWriteWithoutEventsNeedsSIGHUP(t *testing.T) {
	w := startWatcher(t, false)
	w.notifier.close()
	w.notifier = &notifier{path: w.path, fd: -1, name: w.notifier.name, directoryWatch: noWatch, fileWatch: noWatch}
	must(t, os.WriteFile(w.path, []byte(configStart+configEnd+addedRule), 0o600))
	checkReload(t, w, false, errWriterUnknown)
	checkReload(t, w, true, nil)
}
