package main

import (
	"fmt"
	"hash/maphash"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// zap's sampler goes by the message alone, so a flood of one refusal would hide
// every other. Here lines are limited by their shape: the message, who and
// where it is about, and its reason without the names and numbers in it.
const (
	logWindow = 10 * time.Second
	// logRepeats is low, so that a client that retries leaves room in its shape for others.
	logRepeats  = 5
	logPerShape = 100
	// logShapes bounds memory and output. Past it, a new shape is just its message.
	logShapes = 200
	// maxKeyBytes bounds each text that a limiter retains, as it may quote a client.
	maxKeyBytes = 1000
)

var lineHashSeed = maphash.MakeSeed()

// truncateText returns a copy, so that a long text is not retained.
func truncateText(text string) string { return strings.Clone(text[:min(len(text), maxKeyBytes)]) }

var particulars = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\d+`)

// limitedCore drops lines past the limits, and says at the end of the window how many.
type limitedCore struct {
	zapcore.LevelEnabler
	*logLimiter
	context []zapcore.Field
}

type logLimiter struct {
	out zapcore.Core

	mu     sync.Mutex
	shapes map[string]*logShape // nil between windows
}

type logShape struct {
	level   zapcore.Level
	written map[uint64]int // by the hash of the exact text
	lines   int
	dropped int
}

func limitLog(out zapcore.Core) zapcore.Core {
	return limitedCore{LevelEnabler: out, logLimiter: &logLimiter{out: out}}
}

func (c limitedCore) With(fields []zapcore.Field) zapcore.Core {
	c.context = slices.Concat(c.context, fields)
	return c
}

func (c limitedCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c limitedCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	fields = slices.Concat(c.context, fields)
	fromClient := slices.ContainsFunc(fields, func(f zapcore.Field) bool { return f.Key == "client" })
	// weaver's own news, such as a reload, is not for a client to repeat.
	if entry.Level == zapcore.InfoLevel && !fromClient || c.admits(entry, fields) {
		return c.out.Write(entry, fields)
	}
	return nil
}

func (c limitedCore) Sync() error {
	c.endWindow()
	return c.out.Sync()
}

func (l *logLimiter) admits(entry zapcore.Entry, fields []zapcore.Field) bool {
	key, text := describeLine(entry.Message, fields)
	key = truncateText(key)
	exact := maphash.String(lineHashSeed, text)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shapes == nil {
		l.shapes = map[string]*logShape{}
		time.AfterFunc(logWindow, l.endWindow)
	}
	if l.shapes[key] == nil && len(l.shapes) >= logShapes {
		key, _ = describeLine(entry.Message, nil)
		key = truncateText(key)
	}
	shape := l.shapes[key]
	if shape == nil {
		shape = &logShape{level: entry.Level, written: map[uint64]int{}}
		l.shapes[key] = shape
	}
	if shape.lines >= logPerShape || shape.written[exact] >= logRepeats {
		shape.dropped++
		return false
	}
	shape.lines++
	shape.written[exact]++
	return true
}

func (l *logLimiter) endWindow() {
	l.mu.Lock()
	shapes := l.shapes
	l.shapes = nil
	l.mu.Unlock()
	for key, shape := range shapes {
		if shape.dropped > 0 {
			entry := zapcore.Entry{Level: shape.level, Time: time.Now(), Message: "similar lines were dropped"}
			_ = l.out.Write(entry, []zapcore.Field{zap.Int("lines", shape.dropped), zap.String("like", key)})
		}
	}
}

func describeLine(message string, fields []zapcore.Field) (shape, exact string) {
	general, specific := []string{particulars.ReplaceAllString(message, "_")}, []string{message}
	for _, field := range fields {
		text := field.String
		if field.Type == zapcore.ErrorType {
			text = fmt.Sprint(field.Interface)
		}
		switch field.Key {
		case "client":
			text, _, _ = net.SplitHostPort(text) // each attempt comes from a new port
		case "cluster", "view", "user", "api":
			general = append(general, field.Key+"="+text)
		case "why", "cause", "error":
			general = append(general, field.Key+"="+particulars.ReplaceAllString(text, "_"))
		default:
			general = append(general, field.Key)
		}
		specific = append(specific, text)
	}
	return strings.Join(general, " "), strings.Join(specific, "\x00")
}
