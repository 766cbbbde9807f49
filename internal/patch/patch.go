// Package patch collects edits to a frame, so that the frame stays untouched
// until all of them are known and its large parts are never copied.
package patch

// maxKeptText is the most scratch space that a List keeps between frames.
const maxKeptText = 64 << 10

// List is a set of edits, in order of position. It is reused from frame to frame.
type List struct {
	edits  []edit
	text   []byte
	growth int
}

type edit struct {
	at, cut  int // the bytes that go
	from, to int // the bytes of text that come
}

// Writer takes an edited frame, piece by piece.
type Writer interface {
	// Keep takes a piece of the frame itself.
	Keep(piece []byte)
	// Add takes new bytes, which are valid only during the call.
	Add(text []byte)
}

// Mark is a point in a List to go back to.
type Mark struct{ edits, text, growth int }

// Reset empties the list.
func (l *List) Reset() {
	if cap(l.text) > maxKeptText {
		*l = List{}
	}
	l.Rewind(Mark{})
}

// Mark returns the list's current end.
func (l *List) Mark() Mark { return Mark{len(l.edits), len(l.text), l.growth} }

// Rewind drops the edits made since m.
func (l *List) Rewind(m Mark) {
	l.edits, l.text, l.growth = l.edits[:m.edits], l.text[:m.text], m.growth
}

// Replace puts with, then tail, in the place of the cut bytes at position at.
func (l *List) Replace(at, cut int, with []byte, tail string) {
	from := len(l.text)
	l.text = append(append(l.text, with...), tail...)
	l.edits = append(l.edits, edit{at: at, cut: cut, from: from, to: len(l.text)})
	l.growth += len(l.text) - from - cut
}

// Growth is the number of bytes that the edits add, or if negative, remove.
func (l *List) Growth() int { return l.growth }

// Apply writes the edited data to w. Edits that keep their length are made in data itself.
func (l *List) Apply(data []byte, w Writer) {
	done := 0
	for _, e := range l.edits {
		text := l.text[e.from:e.to]
		if len(text) == e.cut {
			copy(data[e.at:], text)
			continue
		}
		w.Keep(data[done:e.at])
		w.Add(text)
		done = e.at + e.cut
	}
	w.Keep(data[done:])
}

// AppendTo appends the edited data to dst.
func (l *List) AppendTo(dst, data []byte) []byte {
	w := appender(dst)
	l.Apply(data, &w)
	return w
}

type appender []byte

func (a *appender) Keep(piece []byte) { *a = append(*a, piece...) }
func (a *appender) Add(text []byte)   { a.Keep(text) }
