package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"

	"github.com/topic-weaver/weaver/internal/logqueue"
	"github.com/topic-weaver/weaver/router"
)

const flood = 1000

// logBuffer has a lock, as a timer writes to it when a window ends.
type logBuffer struct {
	mu    sync.Mutex
	text  strings.Builder
	queue *logqueue.Queue
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func jsonLog(level zapcore.Level) (*zap.Logger, *logBuffer) {
	out := new(logBuffer)
	log := newLogger(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), out, level)
	out.queue = logqueue.FromLogger(log)
	return log, out
}

func wantLines(t *testing.T, out *logBuffer, text string, want int) {
	t.Helper()
	if err := out.queue.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	if got := strings.Count(out.text.String(), text); got != want {
		t.Errorf("%s was logged %d times, want %d", text, got, want)
	}
}

func TestAuditLinesPassTheLevelAndTheRateLimit(t *testing.T) {
	log, out := jsonLog(zapcore.WarnLevel)
	log = log.WithLazy(zap.String("client", "10.0.0.7:4000"))
	for range flood {
		log.Named(router.AuditLog).Info("admin write")
		log.Info("quiet")
		log.Warn("noisy")
	}
	wantLines(t, out, `"msg":"admin write","client":"10.0.0.7:4000"`, flood)
	wantLines(t, out, "noisy", logRepeats)
	wantLines(t, out, "quiet", 0)
}

func TestAFloodHidesNoOtherLine(t *testing.T) {
	refuse := func(log *zap.Logger, user, topic, why string) {
		log.WithLazy(zap.String("client", "10.0.0.7:4000"), zap.String("user", user)).Warn("refused", zap.String("topic", topic), zap.String("why", why))
	}
	unmapped := func(log *zap.Logger, user, topic string) {
		refuse(log, user, topic, fmt.Sprintf("no rule matches it; add {name: %q}", topic))
	}
	closed := func(log *zap.Logger, host string, port int, cause string) {
		log.Warn("connection closed", zap.String("client", fmt.Sprint(host, ":", port)), zap.String("cause", cause))
	}
	for _, tc := range []struct {
		name  string
		flood func(log *zap.Logger, i int)
		kept  int
		other func(*zap.Logger)
	}{
		{"one topic does not hide another",
			func(log *zap.Logger, _ int) { unmapped(log, "ada", "orders") }, logRepeats,
			func(log *zap.Logger) { unmapped(log, "ada", "other") }},
		{"many names do not hide another reason",
			func(log *zap.Logger, i int) { unmapped(log, "ada", strings.Repeat("x", i)) }, logPerShape,
			func(log *zap.Logger) { refuse(log, "ada", "other", "it exists on several") }},
		{"one user does not hide another",
			func(log *zap.Logger, i int) { unmapped(log, "ada", fmt.Sprint("t", i)) }, logPerShape,
			func(log *zap.Logger) { unmapped(log, "other", "t0") }},
		{"one cause of closing does not hide another",
			func(log *zap.Logger, i int) { closed(log, "10.0.0.7", i, fmt.Sprintf("a frame of %d bytes", i)) }, logPerShape,
			func(log *zap.Logger) { closed(log, "10.0.0.7", 1, "some other cause") }},
		{"one host does not hide another",
			func(log *zap.Logger, i int) { closed(log, "10.0.0.7", i, "login failed") }, logRepeats,
			func(log *zap.Logger) { closed(log, "other", 1, "login failed") }},
		{"endless reasons are bounded, and do not hide another message",
			func(log *zap.Logger, i int) { closed(log, "10.0.0.7", i, strings.Repeat("x", i)) }, logShapes + logPerShape,
			func(log *zap.Logger) { log.Warn("cluster is down", zap.Error(errors.New("other"))) }},
		{"weaver's own news is not limited",
			func(log *zap.Logger, _ int) { log.Info("the config was reloaded") }, flood,
			func(log *zap.Logger) { log.Info("other") }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log, out := jsonLog(zapcore.InfoLevel)
				for i := range flood {
					tc.flood(log, i)
				}
				wantLines(t, out, "\n", tc.kept)
				tc.other(log)
				wantLines(t, out, "\n", tc.kept+1)

				time.Sleep(logWindow)
				synctest.Wait()
				lines := tc.kept + 1
				if tc.kept < flood {
					lines++
					wantLines(t, out, fmt.Sprintf(`"msg":"similar lines were dropped","lines":%d,`, flood-tc.kept), 1)
				}
				tc.flood(log, 0)
				wantLines(t, out, "\n", lines+1)
			})
		})
	}
}

func TestAClientsTextCannotForgeALineOrDriveATerminal(t *testing.T) {
	const text = "café\n10:00:00\tINFO\tforged\r\x1b[2J\u009b2J\x7f\u202e\u2028\U000e0041"
	format := zap.NewProductionEncoderConfig()
	for name, encoder := range map[string]zapcore.Encoder{"terminal": zapcore.NewConsoleEncoder(format), "JSON": zapcore.NewJSONEncoder(format)} {
		var out zaptest.Buffer
		log := newLogger(encoder, &out, zapcore.InfoLevel).WithLazy(zap.String("user", text))
		log.Warn(text, zap.String("topic", text+"\x9b"), zap.Error(errors.New(text)))
		log.Named(router.AuditLog).Info("admin write", zap.Strings("topics", []string{text}))
		if err := log.Sync(); err != nil {
			t.Fatal(err)
		}
		if len(out.Lines()) != 2 || strings.ContainsAny(out.String(), "\r\x1b\u009b\x7f\u202e\u2028\U000e0041") || !utf8.ValidString(out.String()) {
			t.Fatalf("%s: %q", name, out.String())
		}
		for _, line := range out.Lines() {
			var fields struct{ User string }
			if err := json.Unmarshal([]byte(line[strings.Index(line, "{"):]), &fields); err != nil || fields.User != text {
				t.Errorf("%s: the text cannot be read back from %s: %v", name, line, err)
			}
		}
	}
}
