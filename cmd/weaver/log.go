package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/topic-weaver/weaver/internal/logqueue"
	"github.com/topic-weaver/weaver/router"
)

type logFlags struct{ level zapcore.Level }

func (f *logFlags) Set(text string) error { return f.level.Set(text) }
func (f *logFlags) String() string        { return f.level.String() }
func (f *logFlags) Type() string          { return "level" }

func addLogFlags(cmd *cobra.Command) *logFlags {
	f := &logFlags{}
	cmd.Flags().Var(f, "log-level", "debug, info, warn or error")
	return f
}

// logger writes to standard error: plain lines on a terminal, and JSON elsewhere.
// From here on, an output without a reader fails writes, and does not end the process.
func (f *logFlags) logger() *zap.Logger {
	signal.Ignore(syscall.SIGPIPE)
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.RFC3339NanoTimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		format.EncodeTime, format.EncodeLevel = zapcore.TimeEncoderOfLayout(time.TimeOnly), zapcore.CapitalColorLevelEncoder
		encoder = zapcore.NewConsoleEncoder(format)
	}
	return newLogger(encoder, os.Stderr, f.level)
}

// newLogger returns a logger that never waits for out, except with the audit line of a write that took effect.
func newLogger(encoder zapcore.Encoder, out io.Writer, level zapcore.Level) *zap.Logger {
	queue := logqueue.New(out)
	newCore := func(w io.Writer, level zapcore.Level) zapcore.Core {
		return zapcore.NewCore(encoder, escapedOutput{zapcore.AddSync(w)}, level)
	}
	unfiltered := newCore(queue, zapcore.InfoLevel)
	queue.OnResume = func(droppedCount uint64) {
		entry := zapcore.Entry{Level: zapcore.ErrorLevel, Time: time.Now(), Message: "lines were dropped while the log's output was blocked"}
		_ = unfiltered.Write(entry, []zapcore.Field{zap.Uint64("lines", droppedCount)})
	}
	return zap.New(rootCore{
		Core:  limitLog(escapedCore{newCore(queue, level)}),
		audit: auditCore{Core: newCore(queue.AuditWriter(), zapcore.InfoLevel), denials: &denialLimiter{out: unfiltered}},
		queue: queue,
	}, zap.WithFatalHook(flushAndExit{queue}))
}

// flushAndExit writes a fatal line before the process exits.
type flushAndExit struct{ queue *logqueue.Queue }

func (h flushAndExit) OnWrite(*zapcore.CheckedEntry, []zapcore.Field) {
	_ = flushQueue(h.queue)
	os.Exit(1)
}

// rootCore takes audit lines past the log's level and its rate limit.
type rootCore struct {
	zapcore.Core
	audit auditCore
	queue *logqueue.Queue
}

// Queue serves logqueue.FromLogger.
func (c rootCore) Queue() *logqueue.Queue { return c.queue }

func (c rootCore) Enabled(level zapcore.Level) bool {
	return c.audit.Enabled(level) || c.Core.Enabled(level)
}

func (c rootCore) With(fields []zapcore.Field) zapcore.Core {
	c.Core = c.Core.With(fields)
	c.audit.context = slices.Concat(c.audit.context, fields)
	return c
}

func (c rootCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if entry.LoggerName == router.AuditLog {
		return checked.AddCore(entry, c.audit)
	}
	return c.Core.Check(entry, checked)
}

// Sync writes the pending summaries, and waits up to logFlushTimeout for the output.
func (c rootCore) Sync() error {
	c.audit.denials.writeSummaries()
	return errors.Join(c.Core.Sync(), flushQueue(c.queue))
}

// auditCore writes every audit line, but for those of writes that had no effect, which it limits.
type auditCore struct {
	zapcore.Core
	denials *denialLimiter
	context []zapcore.Field
}

func (c auditCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	fields = slices.Concat(c.context, fields)
	if slices.ContainsFunc(fields, router.NoEffect.Equals) {
		return c.denials.write(entry, fields)
	}
	return c.Core.Write(entry, fields)
}
