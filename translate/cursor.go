package translate

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/topic-weaver/weaver/internal/patch"
)

// cursor walks the fields of a frame and notes edits. Once it runs out of
// bytes or fails, every read gives zero, so callers check only at the end.
type cursor struct {
	kbin.Reader
	length   int // of the data that it started with
	flexible bool
	edits    *patch.List
	err      error
}

func newCursor(data []byte, flexible bool, edits *patch.List) cursor {
	return cursor{Reader: kbin.Reader{Src: data}, length: len(data), flexible: flexible, edits: edits}
}

func (c *cursor) at() int { return c.length - len(c.Src) }

func (c *cursor) skip(n int) { c.Span(n) }

// fail stops the walk, unless it has stopped already: a verdict on zeros would mislead.
func (c *cursor) fail(err error) {
	if c.Ok() {
		c.err = err
		c.Span(-1)
	}
}

// result tells a frame that is cut short from one that ends too soon.
func (c *cursor) result(whole bool) error {
	switch {
	case c.Ok() || c.err != nil:
		return c.err
	case whole:
		return ErrMalformed
	}
	return ErrShort
}

// uvarint is Uvarint, with a short way for the usual single byte.
func (c *cursor) uvarint() int {
	if src := c.Src; len(src) > 0 && src[0] < 0x80 {
		c.Src = src[1:]
		return int(src[0])
	}
	return int(c.Uvarint())
}

// nullableCount reads the length of an array or of bytes; null is -1.
func (c *cursor) nullableCount() int {
	if c.flexible {
		return c.uvarint() - 1
	}
	return max(int(c.Int32()), -1)
}

func (c *cursor) count() int {
	n := c.nullableCount()
	if n < 0 {
		c.fail(ErrMalformed)
	}
	return max(n, 0)
}

// listLength is count for a list that will be allocated. Null counts as empty.
func (c *cursor) listLength() int {
	n := max(c.nullableCount(), 0)
	if n > len(c.Src) {
		c.fail(ErrMalformed)
		return 0
	}
	return n
}

// text reads a string; null is nil.
func (c *cursor) text() []byte {
	var n int
	if c.flexible {
		n = c.uvarint() - 1
	} else {
		n = int(c.Int16())
	}
	if n < 0 {
		return nil
	}
	return c.Span(n)
}

// replaceText puts with in the place of old, a string that was read from position from up to here.
func (c *cursor) replaceText(from int, old []byte, with string) {
	if string(old) == with || !c.Ok() {
		return
	}
	var space [binary.MaxVarintLen32]byte
	length := kbin.AppendInt16(space[:0], int16(len(with)))
	if c.flexible {
		length = kbin.AppendUvarint(space[:0], uint32(len(with)+1))
	}
	c.edits.Replace(from, c.at()-from, length, with)
}

// tag reads the head of a tagged field.
func (c *cursor) tag() (key uint32, size int) { return c.Uvarint(), int(c.Uvarint()) }

func (c *cursor) tagCount() int {
	if !c.flexible {
		return 0
	}
	return c.uvarint()
}

func (c *cursor) skipTags() {
	for n := c.tagCount(); n > 0 && c.Ok(); n-- {
		_, size := c.tag()
		c.skip(size)
	}
}

// rawTags returns the tags with their count, or nothing in a version without them.
func (c *cursor) rawTags() []byte {
	rest := c.Src
	c.skipTags()
	return rest[:len(rest)-len(c.Src)]
}

// skipStructs skips an array of structs that have size bytes of fixed fields.
func (c *cursor) skipStructs(count, size int) {
	for ; count > 0 && c.Ok(); count-- {
		c.skip(size)
		c.skipTags()
	}
}

// sizeSince is size from the given version on, and 0 before it.
func sizeSince(version, since int16, size int) int {
	if version < since {
		return 0
	}
	return size
}
