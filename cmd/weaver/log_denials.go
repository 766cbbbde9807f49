package main

import (
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/topic-weaver/weaver/router"
)

const (
	// maxDenialLines is the number of lines for one denialKey in each logWindow.
	maxDenialLines = 20
	// maxDenialKeys bounds the keys of a window. Further ones are counted without their view and user.
	maxDenialKeys = 200
)

// denialLimiter summarises the audit lines of admin writes that had no effect,
// of which any client can cause one for every few bytes that it sends.
type denialLimiter struct {
	out zapcore.Core

	mu     sync.Mutex
	counts map[denialKey]int // nil between windows
}

type denialKey struct{ view, user, api, outcome string }

func (l *denialLimiter) write(entry zapcore.Entry, fields []zapcore.Field) error {
	var key denialKey
	for _, field := range fields {
		switch field.Key {
		case "view":
			key.view = field.String
		case "user":
			key.user = truncateText(field.String)
		case "api":
			key.api = field.String
		case "outcome":
			key.outcome = field.String
		}
	}
	if l.increment(key) > maxDenialLines {
		return nil
	}
	return l.out.Write(entry, fields)
}

func (l *denialLimiter) increment(key denialKey) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = map[denialKey]int{}
		time.AfterFunc(logWindow, l.writeSummaries)
	}
	if l.counts[key] == 0 && len(l.counts) >= maxDenialKeys {
		key.view, key.user = "", ""
	}
	l.counts[key]++
	return l.counts[key]
}

// writeSummaries ends the window.
func (l *denialLimiter) writeSummaries() {
	l.mu.Lock()
	counts := l.counts
	l.counts = nil
	l.mu.Unlock()
	for key, count := range counts {
		if count <= maxDenialLines {
			continue
		}
		entry := zapcore.Entry{LoggerName: router.AuditLog, Time: time.Now(), Message: "more admin writes had no effect"}
		_ = l.out.Write(entry, []zapcore.Field{
			zap.String("user", key.user), zap.String("view", key.view), zap.String("api", key.api),
			zap.String("outcome", key.outcome), zap.Int("items", count-maxDenialLines),
		})
	}
}
