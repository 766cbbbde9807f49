package main

import (
	"fmt"
	"strconv"
	"unicode/utf16"

	"go.uber.org/zap/zapcore"
)

// escapedCore quotes a message that is not printable, which zap's terminal format would write as it is.
type escapedCore struct{ zapcore.Core }

func (c escapedCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	entry.Message = printable(entry.Message)
	return c.Core.Write(entry, fields)
}

// escapedOutput finishes what JSON starts in a line's fields. That leaves DEL,
// the C1 controls and the marks that reverse text, all of which terminals obey.
type escapedOutput struct{ zapcore.WriteSyncer }

func (o escapedOutput) Write(line []byte) (int, error) {
	escaped := make([]byte, 0, len(line))
	for _, r := range string(line) {
		if r <= '~' || strconv.IsPrint(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	_, err := o.WriteSyncer.Write(escaped)
	return len(line), err
}
