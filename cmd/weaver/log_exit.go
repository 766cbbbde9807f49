package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/logqueue"
	"github.com/topic-weaver/weaver/internal/snapshot"
)

// logFlushTimeout bounds each wait for a blocked output at start-up and at exit.
const logFlushTimeout = time.Second

func flushQueue(queue *logqueue.Queue) error {
	ctx, cancel := context.WithTimeout(context.Background(), logFlushTimeout)
	defer cancel()
	return queue.Flush(ctx)
}

// closeLog flushes the log. Audit lines that standard error has not accepted go
// to a new file beside snapshotPath, or else in the temporary directory.
func closeLog(log *zap.Logger, snapshotPath string) error {
	if log.Sync() == nil {
		return nil
	}
	lines := logqueue.FromLogger(log).CopyAuditLines()
	if len(lines) == 0 {
		return nil
	}
	if snapshotPath == config.DefaultSnapshot {
		snapshotPath, _ = snapshot.GetDefaultPath(nil, nil) // empty without a home directory
	}
	if snapshotPath != "" && saveAuditLines(filepath.Dir(snapshotPath), lines) == nil {
		return nil
	}
	if err := saveAuditLines(os.TempDir(), lines); err != nil {
		return exitStatus(1) // a message would block on standard error
	}
	return nil
}

func saveAuditLines(directory string, lines []byte) error {
	file, err := os.CreateTemp(directory, "weaver-audit-*.log")
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}
